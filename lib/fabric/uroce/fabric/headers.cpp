#include "headers.hpp"

#include <uroce/wire/mrc.hpp>
#include <uroce/wire/neighbour_message.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce::fabric {
namespace {

/// UDP, and the BTH, METH, TSETH and RETH.
constexpr std::size_t trimmed_udp_bytes = 44;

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

Packet::Kind kind_of(const std::optional<wire::PossibleBth>& found) {
  if (!found || found->udp_port != wire::roce_udp_port) return Packet::Kind::other;
  const wire::OpcodeInfo& info = wire::opcode_table[found->bth.opcode()];
  if (found->bth.opcode() == wire::op::telemetry_request) return Packet::Kind::telemetry_request;
  if (!info.carries_data() || info.deth != 0) return Packet::Kind::other;
  return info.meth != 0 ? Packet::Kind::mrc_data : Packet::Kind::data;
}

}  // namespace

bool carries_data(Bytes frame) {
  wire::Ethernet ethernet;
  const Packet::Kind kind = wire::parse_ethernet(frame, ethernet) ? kind_of(wire::peek_bth(ethernet)) : Packet::Kind{};
  return kind == Packet::Kind::data || kind == Packet::Kind::mrc_data;
}

void trim_packet(Packet& packet, bool at_last_hop) {
  wire::Ethernet ethernet;
  wire::parse_ethernet(packet.bytes(), ethernet);
  std::uint8_t* const ip = packet.data + (packet.size - ethernet.payload.size());
  const std::uint8_t dscp = at_last_hop ? wire::mrc::trimmed_at_last_hop_dscp : wire::mrc::trimmed_dscp;
  if (carries_ipv4(ethernet)) {
    ip[1] = (dscp << 2) | (ip[1] & wire::ecn_mask);
    store_be16(ip + 2, wire::ipv4_bytes + trimmed_udp_bytes);
    wire::update_ipv4_checksum(ip);
  } else {
    store_be16(ip, (load_be16(ip) & 0xF03F) | (dscp << 6));
    store_be16(ip + 4, trimmed_udp_bytes);
  }
  packet.size = ip - packet.data + (carries_ipv4(ethernet) ? wire::ipv4_bytes : wire::ipv6_bytes) + trimmed_udp_bytes;
  packet.priority = dscp / 8;
  packet.kind = Packet::Kind::other;
  if (ethernet.vlan.tagged()) ip[-4] = (packet.priority << 5) | (ip[-4] & 0x1F);
}

void add_telemetry(MutableBytes frame, const wire::Telemetry::Hop& hop) {
  wire::Packet packet;
  if (wire::parse_frame(frame, packet) || packet.icrc != packet.expected_icrc()) return;
  std::optional<wire::Telemetry> telemetry = wire::Telemetry::parse(packet.payload);
  if (!telemetry || telemetry->hop_count == wire::Telemetry::max_hops) return;
  telemetry->slots[telemetry->hop_count++] = hop;
  telemetry->write(&frame[packet.payload.data() - frame.data()]);
  wire::store_icrc(&frame[packet.covered.data() - frame.data() + packet.covered.size()], packet.expected_icrc());
}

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
  const std::optional<wire::PossibleBth> found = wire::peek_bth(ethernet);
  packet.kind = kind_of(found);
  packet.qp = found ? found->bth.dest_qp() : 0;
  // Trimming must find whole headers, and leave less than it found.
  if (packet.kind == Packet::Kind::mrc_data &&
      (ethernet.type == wire::ether_type::roce_v1 || ethernet.payload.size() <= wire::ipv6_bytes + trimmed_udp_bytes))
    packet.kind = Packet::Kind::data;
  return true;
}

std::size_t AddressTable::place_of(std::uint64_t mac) const {
  std::size_t place = scramble(mac) & (entries_.size() - 1);
  while (entries_[place].host != Packet::every_host && entries_[place].mac != mac)
    place = (place + 1) & (entries_.size() - 1);
  return place;
}

void AddressTable::learn(NodeId host, const MacAddress& mac) {
  if (learned_ == entries_.size() / 2) {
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
