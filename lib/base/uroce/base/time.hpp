#pragma once

#include <chrono>

namespace uroce {

using Duration = std::chrono::nanoseconds;
/// Time since the host's clock started. The stack never reads a clock: its host passes the time in.
using Time = std::chrono::nanoseconds;

inline constexpr Time never = Time::max();

constexpr double to_seconds(Duration duration) { return std::chrono::duration<double>(duration).count(); }
constexpr Duration from_seconds(double seconds) {
  return std::chrono::round<Duration>(std::chrono::duration<double>(seconds));
}

}  // namespace uroce
