#pragma once

#include <cstdint>

#include <uroce/wire/address.hpp>
#include <uroce/wire/ethernet.hpp>

namespace uroce {

enum class RoceVersion : std::uint8_t { v1 = 1, v2 = 2 };

/// Everything below the BTH that a QP needs to reach its peer: verbs' address vector.
struct Path {
  /// Which of the engine's links.
  std::uint16_t link = 0;
  MacAddress source_mac{};
  MacAddress destination_mac{};
  Vlan vlan{};
  IpAddress source{};
  IpAddress destination{};
  RoceVersion version = RoceVersion::v2;
  /// DSCP × 4 + ECN.
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 64;
  /// 20 bits, from which the UDP source port follows. With 0, one is made from the two QP numbers.
  std::uint32_t flow_label = 0;

  /// The scheduler's class, 7 being served first: the VLAN priority if tagged, else DSCP / 8.
  std::uint8_t priority() const { return vlan.tagged() ? vlan.priority : traffic_class >> 5; }
  /// Both ends are on one port, so its frames never reach the wire.
  bool is_local() const { return source_mac == destination_mac; }
  /// Throws std::invalid_argument for a zero address, mixed families or a field out of range.
  void validate() const;
};

}  // namespace uroce

namespace uroce::wire {

inline constexpr std::uint32_t min_path_mtu = 256;
inline constexpr std::uint32_t max_path_mtu = 4096;
/// What Linux leaves for headers when it picks a path MTU.
inline constexpr std::uint32_t path_mtu_overhead = 96;

bool is_path_mtu(std::uint32_t bytes);
/// The largest path MTU that fits an Ethernet MTU, or 0 if none does.
std::uint32_t largest_path_mtu(std::uint32_t ethernet_mtu);
/// Throws std::invalid_argument unless `bytes` is a path MTU that fits the Ethernet MTU.
void check_path_mtu(std::uint32_t bytes, std::uint32_t ethernet_mtu);

std::uint32_t flow_label_for(std::uint32_t local_qp, std::uint32_t remote_qp);
constexpr std::uint16_t udp_source_port(std::uint32_t flow_label) {
  return 0xC000 | ((flow_label & 0x3FFF) ^ (flow_label >> 14));
}

/// A label other than 0 that gives this port, which must be from 0xC000.
constexpr std::uint32_t flow_label_for_port(std::uint32_t port) { return (1U << 14) | ((port & 0x3FFF) ^ 1); }

}  // namespace uroce::wire
