#pragma once

#include <cstdint>

#include <uroce/base/time.hpp>

namespace uroce::bench {

/// What one end of a benchmark has done.
struct Tally {
  /// Its own messages that have completed; in a ping-pong, round trips.
  std::uint64_t completed = 0;
  std::uint64_t bytes = 0;
  /// How long those took.
  Duration elapsed{};
  /// The peer's messages that have taken effect here, if `counts_arrivals`.
  std::uint64_t received = 0;
  bool counts_arrivals = false;
  /// Unreliable pings that were never answered.
  std::uint64_t unanswered = 0;
};

}  // namespace uroce::bench
