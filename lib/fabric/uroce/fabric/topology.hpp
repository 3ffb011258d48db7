#pragma once

#include <string>
#include <vector>

#include <uroce/fabric/switch_settings.hpp>

namespace uroce::fabric {

inline constexpr std::size_t max_hosts = 16384;
inline constexpr std::size_t max_switches = 4096;
inline constexpr std::size_t max_cables = 65536;

/// The hosts come first, so a host's index is its node.
using NodeId = std::uint32_t;
/// Twice the index of its cable, plus its end.
using PortId = std::uint32_t;
inline constexpr PortId no_port = UINT32_MAX;
constexpr PortId far_end(PortId port) { return port ^ 1; }

/// A link of the topology.
struct Cable {
  struct Change {
    enum class Kind : std::uint8_t { fail, restore, degrade, recover };

    Time at{};
    Kind kind = Kind::fail;
  };

  /// With the times at which it is degraded.
  double mean_rate(Time from, Time to) const;

  std::string name{};
  std::array<NodeId, 2> ends{};
  double bits_per_second = 100e9;
  Duration delay = std::chrono::microseconds(1);
  /// The probability that it loses a frame, in either direction.
  double loss = 0;
  std::vector<Change> changes{};
  /// While it is degraded. By default, its usual values.
  std::optional<double> degraded_bits_per_second{};
  std::optional<double> degraded_loss{};
  /// A pcap file, or empty.
  std::string capture{};
};

/// Overrides the shortest path, while its port is up.
struct StaticRoute {
  NodeId host = 0;
  PortId port = 0;
};

/// Each host has one cable, to a switch.
struct Topology {
  std::size_t host_count = 0;
  /// By node.
  std::vector<std::string> names{};
  std::vector<Cable> cables{};
  std::vector<StaticRoute> routes{};
  SwitchSettings switches{};
  /// The probability that a frame is lost on its way, however long that is.
  double loss = 0;
  /// A QP's window, in bandwidth-delay products.
  double window_round_trips = 4;
  bool ipv6 = false;
  /// The file that it was read from, if it has one of its own.
  std::string file{};
  /// For the user, each starting with "FILE:LINE: ".
  std::vector<std::string> warnings{};

  bool is_host(NodeId node) const { return node < host_count; }
  bool uses_ipv6() const { return ipv6 || host_count > 254; }
  std::size_t switch_count() const { return names.size() - host_count; }
  std::size_t port_count() const { return 2 * cables.size(); }
  const Cable& cable_at(PortId port) const { return cables[port / 2]; }
  NodeId node_at(PortId port) const { return cable_at(port).ends[port % 2]; }
  /// The host's own end of its cable, or `no_port`. It is slow.
  PortId port_of_host(NodeId host) const;
  double host_rate(NodeId host) const { return cable_at(port_of_host(host)).bits_per_second; }

  // These throw std::invalid_argument, which suggests the nearest name.
  NodeId find_node(std::string_view name) const;
  NodeId find_host(std::string_view name) const;
  /// By its name, or as "A-B" with its ends in either order.
  std::size_t find_cable(std::string_view name) const;
};

}  // namespace uroce::fabric
