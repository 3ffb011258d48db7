#pragma once

#include <vector>

#include <uroce/congestion/ets.hpp>
#include <uroce/congestion/pause_gate.hpp>
#include <uroce/congestion/rate_control.hpp>
#include <uroce/transport/qp_attributes.hpp>

namespace uroce {

/// This end's addresses on one link.
struct LinkAddresses {
  std::vector<Subnet> subnets{};
  Vlan vlan{};
  /// For a link within one host, where any address may stand for either end, or one that has all of the host's.
  bool any_address = false;
};

struct EngineSettings {
  /// For a link that has no rate of its own.
  static constexpr double assumed_line_rate = 100e9;

  /// The most that one QP, and all QPs of one link, may have unacknowledged, READ responses included.
  /// A packet counts as its QP's path MTU, and at least as 2 KiB.
  std::uint32_t qp_window_bytes = 1 << 20;
  std::uint64_t link_window_bytes = 2 << 20;
  /// Otherwise, on a link that loses what a slow receiver has no room for, they fit the receiver's buffer and shrink
  /// after a loss.
  bool has_fixed_windows = false;
  /// A QP sends at most one CNP in this time for a switch's marks.
  Duration cnp_interval = std::chrono::microseconds(50);
  std::uint8_t cnp_dscp = 48;
  std::uint8_t cnp_priority = 6;
  /// For QPs that are given none of their own.
  CongestionSettings congestion{};
  PfcSettings pfc{};
  EtsSettings ets{};
  /// Bits per second: where DCQCN starts, and how long a pause quantum is. With 0 it is the link's own.
  double line_rate = 0;
  /// Selective recovery: the most that all QPs together hold of packets that came early.
  std::uint64_t reorder_buffer_bytes = 64 << 20;

  /// Throws std::invalid_argument.
  void validate() const;
};

/// What an engine that sends through another's port takes over from it. It is plain data.
struct CongestionProfile {
  CongestionSettings congestion{};
  Duration cnp_interval = EngineSettings{}.cnp_interval;
  std::uint8_t cnp_dscp = EngineSettings{}.cnp_dscp;
  std::uint8_t cnp_priority = EngineSettings{}.cnp_priority;
  double line_rate = EngineSettings::assumed_line_rate;
  /// See `Link::window_bytes`.
  std::uint64_t window_bytes = 0;
};

}  // namespace uroce
