#pragma once

#include <algorithm>
#include <cstdint>

#include <uroce/base/time.hpp>

namespace uroce::congestion {

/// Spaces sends out to a rate. It keeps fractions of a nanosecond, so that no rate is steadily missed.
class Pacer {
 public:
  /// A sender that is polled late may catch up by at most `slack`.
  explicit Pacer(Duration slack = std::chrono::microseconds(10)) : slack_(slack) {}

  /// 0 lifts the limit.
  void set_rate(double bits_per_second) {
    nanoseconds_per_byte_ = bits_per_second > 0 ? 8e9 / bits_per_second : 0;
    if (!limited()) not_before_ = Time::min();
  }

  bool limited() const { return nanoseconds_per_byte_ > 0; }
  Time not_before() const { return not_before_; }
  bool allows(Time now) const { return now >= not_before_; }

  void on_sent(std::uint64_t bytes, Time now) {
    if (!limited()) return;
    const double gap = static_cast<double>(bytes) * nanoseconds_per_byte_ + fraction_;
    const auto whole = static_cast<std::int64_t>(std::min(gap, 1e18));
    fraction_ = gap - static_cast<double>(whole);
    not_before_ = (not_before_ == Time::min() ? now : std::max(not_before_, now - slack_)) + Duration(whole);
  }

 private:
  Time not_before_ = Time::min();
  double nanoseconds_per_byte_ = 0;
  double fraction_ = 0;
  Duration slack_;
};

}  // namespace uroce::congestion
