#pragma once

#include <algorithm>

#include <uroce/base/time.hpp>
#include <uroce/transport/sequence.hpp>

namespace uroce::transport {

/// A smoothed round-trip time and its variation, with the gains of RFC 6298. One packet is timed at a time, so a burst
/// of ACKs or READ responses counts once.
class RoundTripTime {
 public:
  /// Longer than nearly every round trip, even if they have all been alike so far. It is 0 before the first sample.
  Duration upper_bound() const { return smoothed_ + std::max(4 * variation_, smoothed_ / 2); }

  /// The answer to the packet that has just been sent will acknowledge all before `end`.
  void on_sent(Sequence end, Time now) {
    if (timed_end_ != none || end <= ambiguous_end_) return;
    timed_end_ = end;
    sent_at_ = now;
  }

  /// True if that gave a sample.
  bool on_acknowledged(Sequence end, Time now) {
    if (end < timed_end_) return false;
    timed_end_ = none;
    add(now - sent_at_);
    return true;
  }

  void add(Duration sample) {
    const bool is_first = smoothed_ == Duration{};
    variation_ = is_first ? sample / 2 : variation_ + (std::chrono::abs(sample - smoothed_) - variation_) / 4;
    smoothed_ = is_first ? sample : smoothed_ + (sample - smoothed_) / 8;
  }

  /// After a timeout we cannot tell which copy was acknowledged, so nothing before `sent_end` is timed (Karn's rule).
  void on_timeout(Sequence sent_end) {
    timed_end_ = none;
    ambiguous_end_ = sent_end;
  }

  /// The peer has said that it lacks `first`. Only the next copy can be acknowledged, so that one may be timed.
  void on_reported_missing(Sequence first) {
    if (timed_end_ > first) timed_end_ = none;
    ambiguous_end_ = 0;
  }

 private:
  static constexpr Sequence none = ~Sequence{0};

  Sequence timed_end_ = none;
  Sequence ambiguous_end_ = 0;
  Time sent_at_{};
  Duration smoothed_{};
  Duration variation_{};
};

}  // namespace uroce::transport
