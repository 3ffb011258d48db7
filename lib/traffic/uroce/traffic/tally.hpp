#pragma once

#include <cstdint>

#include <uroce/base/time.hpp>

namespace uroce::traffic {

/// What one end of a benchmark has done.
struct Tally {
  /// Its own messages that have completed; in a ping-pong, round trips.
  std::uint64_t completed = 0;
  /// From its start to the last of those.
  Duration elapsed{};
  /// The peer's messages that have completed a receive here.
  std::uint64_t received = 0;
  /// Unreliable pings that were never answered.
  std::uint64_t unanswered = 0;
  /// The peer's UC WRITEs complete no receive, and `received` has the device's count of them.
  bool counts_writes = false;
};

}  // namespace uroce::traffic
