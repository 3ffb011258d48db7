#pragma once

#include <optional>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/drop.hpp>
#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/headers.hpp>
#include <uroce/wire/icrc.hpp>
#include <uroce/wire/ip.hpp>
#include <uroce/wire/path.hpp>

namespace uroce::wire {

/// A received RoCE packet. Header fields are copies, so what was checked cannot change; the spans point into the frame.
struct Packet {
  Ethernet ethernet{};
  IpHeader ip{};
  Encapsulation encapsulation = Encapsulation::ipv4;
  std::uint16_t udp_source_port = 0;
  /// Whether `ip` and the BTH's fields were read. They may have been even when parsing failed.
  bool has_bth = false;
  Headers headers{};
  Bytes payload{};
  /// What the ICRC covers; empty when the frame does not hold all of it.
  Bytes covered{};
  std::uint32_t icrc = 0;

  std::uint32_t expected_icrc() const { return compute_icrc(covered, encapsulation); }
  bool congested() const { return (ip.traffic_class & ecn_mask) == ecn_congested; }
  /// The way back to the sender.
  Path return_path(std::uint16_t link) const;
};

/// Parses `packet.ethernet.payload`. It checks neither the ICRC nor the IPv4 checksum.
Fault parse_roce(Packet& packet);
/// The same for RoCEv2 on another UDP port than 4791.
Fault parse_roce_on_port(Packet& packet, std::uint16_t udp_port);

/// For a packet whose BTH was found and read in another way. `transport` runs from that through the pad.
Fault parse_after_bth(Bytes transport, Packet& packet);

inline Fault parse_frame(Bytes frame, Packet& packet) {
  packet.has_bth = false;
  if (!parse_ethernet(frame, packet.ethernet)) return {Drop::truncated, frame.size(), ethernet_bytes + vlan_tag_bytes};
  return parse_roce(packet);
}

/// The bytes where a BTH would be if the frame were RoCE.
struct PossibleBth {
  BthView bth;
  /// The destination port. RoCE v1 has no UDP header, and counts as port 4791.
  std::uint16_t udp_port;
};

/// A quick look that validates nothing. Empty unless the frame is UDP or RoCE v1, and long enough for a BTH.
inline std::optional<PossibleBth> peek_bth(const Ethernet& ethernet) {
  const Bytes bytes = ethernet.payload;
  const bool is_v4 = ethernet.type == ether_type::ipv4;
  const bool has_udp = is_v4 || ethernet.type == ether_type::ipv6;
  if (!has_udp && ethernet.type != ether_type::roce_v1) return std::nullopt;
  const std::size_t ip_bytes = is_v4 ? ipv4_bytes : ipv6_bytes;
  const std::size_t bth = ip_bytes + (has_udp ? udp_bytes : 0);
  if (bytes.size() < bth + bth_bytes || (has_udp && bytes[is_v4 ? 9 : 6] != ip_protocol::udp)) return std::nullopt;
  return PossibleBth{BthView(bytes.subspan(bth)), has_udp ? load_be16(&bytes[ip_bytes + 2]) : roce_udp_port};
}

}  // namespace uroce::wire
