#include "headers.hpp"

#include <uroce/wire/neighbour_message.hpp>

namespace uroce::fabric {
namespace {

bool carries_ipv4(const wire::Ethernet& ethernet) {
  return ethernet.type == wire::ether_type::ipv4 && ethernet.payload.size() >= wire::ipv4_bytes;
}

bool carries_ipv6(const wire::Ethernet& ethernet) {
  return ethernet.type == wire::ether_type::ipv6 && ethernet.payload.size() >= wire::ipv6_bytes;
}

std::uint32_t ports_at(Bytes ip, std::size_t offset, std::uint8_t protocol) {
  constexpr std::uint8_t tcp = 6;
  const bool has_ports = (protocol == wire::ip_protocol::udp || protocol == tcp) && ip.size() >= offset + 4;
  return has_ports ? load_be32(&ip[offset]) : 0;
}

/// Over the IP addresses and ports, or else the MAC addresses.
std::uint32_t hash_flow(const wire::Ethernet& ethernet) {
  const Bytes ip = ethernet.payload;
  if (carries_ipv4(ethernet))
    return scramble(scramble(load_be64(&ip[12])) +
                    (wire::is_ipv4_fragment(ip.data()) ? 0 : ports_at(ip, 4 * (ip[0] & 0xF), ip[9])));
  if (!carries_ipv6(ethernet))
    return scramble(scramble(ethernet.source.to_integer()) + ethernet.destination.to_integer());
  std::uint64_t hash = ports_at(ip, wire::ipv6_bytes, ip[6]);
  for (std::size_t at = 8; at < wire::ipv6_bytes; at += 8) hash = scramble(hash + load_be64(&ip[at]));
  return hash;
}

}  // namespace

bool mark_congested(MutableBytes frame) {
  wire::Ethernet ethernet;
  if (!wire::parse_ethernet(frame, ethernet) || !(carries_ipv4(ethernet) || carries_ipv6(ethernet))) return false;
  std::uint8_t* ip = frame.last(ethernet.payload.size()).data();
  const unsigned shift = carries_ipv4(ethernet) ? 0 : 4;
  const unsigned ecn = ip[1] >> shift & wire::ecn_mask;
  if (ecn == 0 || ecn == wire::ecn_congested) return false;
  ip[1] |= wire::ecn_congested << shift;
  // Only the difference is applied, so that options are covered and a wrong checksum stays wrong.
  if (shift == 0) store_be16(ip + 10, wire::finish_checksum((load_be16(ip + 10) ^ 0xFFFF) + wire::ecn_congested - ecn));
  return true;
}

void AddressTable::add(NodeId host, const MacAddress& mac, const IpAddress& address) {
  learn(host, mac);
  by_address_[address] = host;
}

bool AddressTable::classify(NodeId sender, Packet& packet) {
  wire::Ethernet ethernet;
  if (!wire::parse_ethernet(packet.bytes(), ethernet)) return false;
  packet.is_control = ethernet.type == wire::ether_type::mac_control;
  if (packet.is_control) return true;
  learn(sender, ethernet.source);
  packet.destination = destination_of(ethernet);
  packet.priority = wire::priority_of(ethernet);
  packet.flow_hash = hash_flow(ethernet);
  return true;
}

std::size_t AddressTable::place_of(std::uint64_t mac) const {
  std::size_t place = scramble(mac) % table_size;
  while (entries_[place].host != Packet::every_host && entries_[place].mac != mac) place = (place + 1) % table_size;
  return place;
}

void AddressTable::learn(NodeId host, const MacAddress& mac) {
  if (learned_ == table_size / 2) {
    std::ranges::fill(entries_, MacEntry{});
    learned_ = 0;
  }
  MacEntry& entry = entries_[place_of(mac.to_integer())];
  if (entry.host == Packet::every_host) ++learned_;
  entry = {mac.to_integer(), host};
}

NodeId AddressTable::destination_of(const wire::Ethernet& ethernet) const {
  if (!ethernet.destination.is_multicast()) return entries_[place_of(ethernet.destination.to_integer())].host;
  const auto message = wire::parse_neighbour_message(ethernet);
  const auto known = message && !message->is_answer ? by_address_.find(message->target) : by_address_.end();
  return known != by_address_.end() ? known->second : Packet::every_host;
}

}  // namespace uroce::fabric
