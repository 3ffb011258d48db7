#include "neighbour_message.hpp"

#include <algorithm>

namespace uroce::wire {
namespace {

constexpr std::size_t arp_bytes = 28;
/// Ethernet, IPv4, and their address lengths.
constexpr std::uint64_t arp_preamble = 0x0001'0800'06'04;
constexpr std::uint16_t arp_request = 1;
constexpr std::uint16_t arp_reply = 2;

namespace icmp_type {
constexpr std::uint8_t echo_reply = 0;
constexpr std::uint8_t echo_request = 8;
constexpr std::uint8_t echo_request_v6 = 128;
constexpr std::uint8_t echo_reply_v6 = 129;
constexpr std::uint8_t solicitation = 135;
constexpr std::uint8_t advertisement = 136;
}  // namespace icmp_type

constexpr std::size_t icmp_header_bytes = 8;
constexpr std::size_t discovery_bytes = 24;
/// Only a neighbour can deliver a packet with this hop limit.
constexpr std::uint8_t discovery_hop_limit = 255;
constexpr std::uint8_t source_mac_option = 1;
constexpr std::uint8_t target_mac_option = 2;
constexpr std::uint8_t solicited_flag = 0x40;
constexpr std::uint8_t override_flag = 0x20;

std::uint16_t icmp_checksum(const IpHeader& ip, Bytes message) {
  const bool has_pseudo_header = ip.protocol == ip_protocol::icmpv6;
  const std::uint32_t pseudo_header =
      sum_words(ip.source.bytes) + sum_words(ip.destination.bytes) + message.size() + ip.protocol;
  return finish_checksum(sum_words(message) + (has_pseudo_header ? pseudo_header : 0));
}

std::vector<std::uint8_t> frame_around(const Ethernet& ethernet, Bytes payload) {
  std::vector<std::uint8_t> frame(ethernet_bytes + vlan_tag_bytes);
  frame.resize(write_ethernet(frame.data(), ethernet));
  frame.insert(frame.end(), payload.begin(), payload.end());
  frame.resize(std::max(frame.size(), min_frame_bytes));
  return frame;
}

std::vector<std::uint8_t> icmp_frame(Ethernet ethernet, IpHeader ip, MutableBytes message) {
  const bool v4 = ip.protocol == ip_protocol::icmp;
  ethernet.type = v4 ? ether_type::ipv4 : ether_type::ipv6;
  ip.payload_length = message.size();
  store_be16(&message[2], 0);
  store_be16(&message[2], icmp_checksum(ip, message));
  std::vector<std::uint8_t> packet(v4 ? ipv4_bytes : ipv6_bytes);
  (v4 ? write_ipv4 : write_ipv6)(packet.data(), ip);
  packet.insert(packet.end(), message.begin(), message.end());
  return frame_around(ethernet, packet);
}

std::vector<std::uint8_t> arp_frame(const NeighbourMessage& message, const MacAddress& to, Vlan vlan) {
  std::array<std::uint8_t, arp_bytes> arp{};
  store_be64(arp.data(), (arp_preamble << 16) | (message.is_answer ? arp_reply : arp_request));
  store(&arp[8], message.sender_mac);
  std::ranges::copy(message.sender.on_wire(), &arp[14]);
  if (message.is_answer) store(&arp[18], to);
  std::ranges::copy(message.target.on_wire(), &arp[24]);
  return frame_around({to, message.sender_mac, vlan, ether_type::arp}, arp);
}

std::vector<std::uint8_t> discovery_frame(const NeighbourMessage& message, const IpAddress& to,
                                          const MacAddress& to_mac, Vlan vlan) {
  std::array<std::uint8_t, discovery_bytes + 8> body{};
  body[0] = message.is_answer ? icmp_type::advertisement : icmp_type::solicitation;
  if (message.is_answer) body[4] = override_flag | (to.is_multicast() ? 0 : solicited_flag);
  store(&body[8], message.is_answer ? message.sender : message.target);
  body[24] = message.is_answer ? target_mac_option : source_mac_option;
  body[25] = 1;
  store(&body[26], message.sender_mac);
  return icmp_frame(
      {to_mac, message.sender_mac, vlan},
      {.source = message.sender, .destination = to, .hop_limit = discovery_hop_limit, .protocol = ip_protocol::icmpv6},
      body);
}

std::optional<NeighbourMessage> parse_arp(Bytes arp) {
  if (arp.size() < arp_bytes || load_be64(arp.data()) >> 16 != arp_preamble) return std::nullopt;
  const std::uint16_t operation = load_be16(&arp[6]);
  if (operation != arp_request && operation != arp_reply) return std::nullopt;
  return NeighbourMessage{operation == arp_reply, IpAddress::load_v4(&arp[14]), load<MacAddress>(&arp[8]),
                          IpAddress::load_v4(&arp[24])};
}

std::optional<NeighbourMessage> parse_discovery(const Icmp& icmp, MacAddress sender_mac) {
  const Bytes body = icmp.message;
  const bool is_answer = body[0] == icmp_type::advertisement;
  if (icmp.ip.protocol != ip_protocol::icmpv6 || icmp.ip.hop_limit != discovery_hop_limit ||
      (!is_answer && body[0] != icmp_type::solicitation) || body[1] != 0 || body.size() < discovery_bytes)
    return std::nullopt;
  for (Bytes options = body.subspan(discovery_bytes); !options.empty(); options = options.subspan(options[1] * 8)) {
    if (options.size() < 8 || options[1] == 0 || options.size() / 8 < options[1]) return std::nullopt;
    if (options[0] == (is_answer ? target_mac_option : source_mac_option)) sender_mac = load<MacAddress>(&options[2]);
  }
  const IpAddress subject = IpAddress::load_v6(&body[8]);
  if (subject.is_v4() || icmp.ip.source.is_v4() || icmp.ip.source.is_multicast()) return std::nullopt;
  return is_answer ? NeighbourMessage{true, subject, sender_mac, icmp.ip.destination}
                   : NeighbourMessage{false, icmp.ip.source, sender_mac, subject};
}

}  // namespace

std::optional<NeighbourMessage> parse_neighbour_message(const Ethernet& ethernet) {
  if (ethernet.type == ether_type::arp) return parse_arp(ethernet.payload);
  const std::optional<Icmp> icmp = Icmp::parse(ethernet);
  return icmp ? parse_discovery(*icmp, ethernet.source) : std::nullopt;
}

std::vector<std::uint8_t> make_neighbour_question(const NeighbourMessage& question, Vlan vlan) {
  if (question.target.is_v4()) return arp_frame(question, MacAddress::broadcast(), vlan);
  const IpAddress group = solicited_node_group(question.target);
  return discovery_frame(question, group, group.multicast_mac(), vlan);
}

std::vector<std::uint8_t> make_neighbour_answer(const NeighbourMessage& question, const MacAddress& own_mac,
                                                Vlan vlan) {
  const NeighbourMessage answer{true, question.target, own_mac, question.sender};
  if (question.target.is_v4()) return arp_frame(answer, question.sender_mac, vlan);
  if (!question.sender.is_zero()) return discovery_frame(answer, question.sender, question.sender_mac, vlan);
  const IpAddress all_nodes = IpAddress::parse("ff02::1");
  return discovery_frame(answer, all_nodes, all_nodes.multicast_mac(), vlan);
}

IpAddress solicited_node_group(const IpAddress& address) {
  IpAddress group = IpAddress::parse("ff02::1:ff00:0");
  std::copy_n(&address.bytes[13], 3, &group.bytes[13]);
  return group;
}

std::optional<Icmp> Icmp::parse(const Ethernet& ethernet) {
  const Bytes packet = ethernet.payload;
  const bool v4 = ethernet.type == ether_type::ipv4;
  const std::size_t header_bytes = v4 ? ipv4_bytes : ipv6_bytes;
  if ((!v4 && ethernet.type != ether_type::ipv6) || packet.size() < header_bytes) return std::nullopt;
  const bool well_formed = v4 ? packet[0] == 0x45 && !is_ipv4_fragment(packet.data()) && ipv4_checksum_ok(packet.data())
                              : packet[0] >> 4 == 6;
  Icmp icmp;
  (v4 ? read_ipv4 : read_ipv6)(packet.data(), icmp.ip);
  if (!well_formed || icmp.ip.protocol != (v4 ? ip_protocol::icmp : ip_protocol::icmpv6) ||
      icmp.ip.destination.is_v4() != v4 || icmp.ip.payload_length < icmp_header_bytes ||
      icmp.ip.payload_length > packet.size() - header_bytes)
    return std::nullopt;
  icmp.message = packet.subspan(header_bytes, icmp.ip.payload_length);
  if (icmp_checksum(icmp.ip, icmp.message) != 0) return std::nullopt;
  return icmp;
}

bool Icmp::is_echo_request() const {
  return message[0] == (ip.protocol == ip_protocol::icmp ? icmp_type::echo_request : icmp_type::echo_request_v6);
}

std::vector<std::uint8_t> make_all_nodes_echo(const IpAddress& source, const MacAddress& own_mac, Vlan vlan) {
  const IpAddress all_nodes = IpAddress::parse("ff02::1");
  std::array<std::uint8_t, icmp_header_bytes> message{icmp_type::echo_request_v6};
  return icmp_frame({all_nodes.multicast_mac(), own_mac, vlan},
                    {.source = source, .destination = all_nodes, .protocol = ip_protocol::icmpv6}, message);
}

std::vector<std::uint8_t> make_echo_reply(const Icmp& request, const Ethernet& ethernet) {
  std::vector<std::uint8_t> message(request.message.begin(), request.message.end());
  message.at(0) = request.ip.protocol == ip_protocol::icmp ? icmp_type::echo_reply : icmp_type::echo_reply_v6;
  return icmp_frame(
      ethernet, {.source = request.ip.destination, .destination = request.ip.source, .protocol = request.ip.protocol},
      message);
}

}  // namespace uroce::wire
