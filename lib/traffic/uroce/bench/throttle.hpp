#pragma once

#include <uroce/base/time.hpp>

namespace uroce::bench {

/// Keeps a check that is seldom needed out of most steps, where it would add to every message's latency.
class Throttle {
 public:
  /// Whether to make the check in this step.
  bool allows(Time now) {
    is_owed_ = now < next_;
    // On a common grid, so that hosts that are stepped together in virtual time do not keep waking each other.
    if (!is_owed_) next_ = (now / interval + 1) * interval;
    return !is_owed_;
  }
  /// When a step is needed for a check that was put off.
  Time due() const { return is_owed_ ? next_ : never; }

 private:
  static constexpr Duration interval = std::chrono::microseconds(10);

  Time next_{};
  bool is_owed_ = false;
};

}  // namespace uroce::bench
