#pragma once

#include <optional>
#include <vector>

#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/ip.hpp>

// The messages that a host needs besides RoCE: ARP, neighbour discovery and ping.
namespace uroce::wire {

/// ARP or neighbour discovery, by the addresses' family.
struct NeighbourMessage {
  bool is_answer = false;
  /// The address that `sender_mac` holds. Zero in a probe from a host that has no address yet.
  IpAddress sender{};
  MacAddress sender_mac{};
  /// In a question, the address wanted; in an answer, who asked.
  IpAddress target{};
};

std::optional<NeighbourMessage> parse_neighbour_message(const Ethernet& ethernet);
std::vector<std::uint8_t> make_neighbour_question(const NeighbourMessage& question, Vlan vlan);
std::vector<std::uint8_t> make_neighbour_answer(const NeighbourMessage& question, const MacAddress& own_mac, Vlan vlan);

/// The group to which questions about an IPv6 address go.
IpAddress solicited_node_group(const IpAddress& address);

/// An ICMP or ICMPv6 message with a good checksum.
struct Icmp {
  IpHeader ip{};
  Bytes message{};

  static std::optional<Icmp> parse(const Ethernet& ethernet);
  bool is_echo_request() const;
};

/// From `source` to every IPv6 node on the link.
std::vector<std::uint8_t> make_all_nodes_echo(const IpAddress& source, const MacAddress& own_mac, Vlan vlan);
/// `ethernet` is the reply's own header.
std::vector<std::uint8_t> make_echo_reply(const Icmp& request, const Ethernet& ethernet);

}  // namespace uroce::wire
