#pragma once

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

inline Fault parse_frame(Bytes frame, Packet& packet) {
  packet.has_bth = false;
  if (!parse_ethernet(frame, packet.ethernet)) return {Drop::truncated, frame.size(), ethernet_bytes + vlan_tag_bytes};
  return parse_roce(packet);
}

}  // namespace uroce::wire
