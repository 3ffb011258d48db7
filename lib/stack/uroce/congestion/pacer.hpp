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

  /// 0 lifts the limit. A higher rate also shortens the wait that has begun.
  void set_rate(double bits_per_second) {
    nanoseconds_per_byte_ = bits_per_second > 0 ? 8e9 / bits_per_second : 0;
    fraction_ = 0;
    not_before_ =
        limited() ? std::min(not_before_, last_start_ + Duration(whole_of(gap_for(last_bytes_)))) : Time::min();
  }

  bool limited() const { return nanoseconds_per_byte_ > 0; }
  Time not_before() const { return not_before_; }
  bool allows(Time now) const { return now >= not_before_; }

  void on_sent(std::uint64_t bytes, Time now) {
    if (!limited()) return;
    const double gap = gap_for(bytes) + fraction_;
    fraction_ = gap - static_cast<double>(whole_of(gap));
    last_bytes_ = bytes;
    last_start_ = not_before_ == Time::min() ? now : std::max(not_before_, now - slack_);
    not_before_ = last_start_ + Duration(whole_of(gap));
  }

 private:
  double gap_for(std::uint64_t bytes) const { return static_cast<double>(bytes) * nanoseconds_per_byte_; }
  static std::int64_t whole_of(double nanoseconds) { return static_cast<std::int64_t>(std::min(1e18, nanoseconds)); }

  Time not_before_ = Time::min();
  Time last_start_{};
  std::uint64_t last_bytes_ = 0;
  double nanoseconds_per_byte_ = 0;
  double fraction_ = 0;
  Duration slack_;
};

}  // namespace uroce::congestion
