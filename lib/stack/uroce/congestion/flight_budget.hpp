#pragma once

#include <algorithm>
#include <cstdint>

namespace uroce::congestion {

/// What a packet in flight counts for: its QP's path MTU, and at least 2 KiB, since it takes a slot of the peer's ring
/// however short it is.
constexpr std::uint32_t packet_charge(std::uint32_t path_mtu) { return std::max<std::uint32_t>(path_mtu, 2048); }

/// Bounds the unacknowledged bytes of all QPs on one link.
struct FlightBudget {
  std::uint64_t limit = 0;
  std::uint64_t used = 0;
  /// The limit is a guess at the receiver's buffer, so each QP also keeps a `CongestionWindow`.
  bool adapts = false;

  bool spent() const { return used >= limit; }
};

}  // namespace uroce::congestion
