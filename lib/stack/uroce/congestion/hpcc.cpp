// HPCC (Li et al., SIGCOMM 2019) sets its window from the load of the busiest switch port on its path.
#include <algorithm>
#include <utility>

#include "rate_control.hpp"

namespace uroce::congestion::algorithms {
namespace {

constexpr std::array hpcc_parameters{Parameter{"eta", Parameter::Unit::share},
                                     Parameter{"max_stage", Parameter::Unit::count},
                                     Parameter{"ai", Parameter::Unit::rate}};

/// The window is always the rate times the base round trip, so only the rate is kept.
class Hpcc final : public RateControl {
 public:
  explicit Hpcc(const Start& start)
      : eta_(start.parameter_or(0, 0.95)),
        max_stage_(start.parameter_or(1, 5)),
        increase_(std::min(start.parameter_or(2, start.line_rate * 40e6 / 100e9), start.line_rate)),
        line_rate_(start.line_rate),
        base_rtt_(start.base_rtt()),
        measures_rtt_(start.settings.base_rtt == Duration{}) {}

  void on_telemetry(std::span<const wire::Telemetry::Hop> hops, Time sent_at, Time now) override {
    least_rtt_ = std::min(least_rtt_, now - sent_at);
    if (measures_rtt_) base_rtt_ = std::max(to_seconds(least_rtt_), 1e-6);
    const Duration interval = sent_at - std::exchange(last_sent_at_, sent_at);
    if (std::exchange(hop_count_, hops.size()) == hops.size() && !hops.empty()) {
      measure_load(hops, interval);
      set_rate(sent_at, now);
    }
    std::ranges::copy(hops, last_.begin());
  }

  double rate() const override { return rate_ < line_rate_ ? rate_ : 0; }
  double window() const override { return rate_ / 8 * base_rtt_; }

 private:
  void measure_load(std::span<const wire::Telemetry::Hop> hops, Duration interval) {
    double highest = 0;
    double weight = 0;
    for (std::size_t index = 0; index < hops.size(); ++index) {
      const wire::Telemetry::Hop& hop = hops[index];
      const wire::Telemetry::Hop& last = last_[index];
      const bool is_same_port = hop.port == last.port;
      const double seconds =
          is_same_port ? static_cast<std::int32_t>(hop.nanoseconds - last.nanoseconds) / 1e9 : to_seconds(interval);
      if (seconds <= 0 || hop.megabits_per_second == 0) continue;
      // The lesser of two readings, so that a queue that is gone at once does not count.
      const double queue = std::min(hop.queued_bytes, last.queued_bytes);
      const double capacity = hop.megabits_per_second * 1e6 / 8;
      // Sprayed readings are of different ports, whose counters cannot be compared. Ports with a queue are fully used.
      const double sending =
          is_same_port ? (hop.sent_bytes - last.sent_bytes) / seconds : capacity * std::min(queue, 1.0);
      if (const double load = (sending + queue / base_rtt_) / capacity; load > highest) {
        highest = load;
        weight = std::min(seconds / base_rtt_, 1.0);
      }
    }
    load_ += weight * (highest - load_);
  }

  /// Each reading starts from a reference that changes once per round trip, so that one queue is not reacted to twice.
  void set_rate(Time sent_at, Time now) {
    const bool scales = load_ >= eta_ || stage_ >= max_stage_;
    rate_ = std::min((scales ? reference_ * eta_ / load_ : reference_) + increase_, line_rate_);
    if (sent_at < referenced_at_) return;
    reference_ = rate_;
    referenced_at_ = now;
    stage_ = scales ? 0 : stage_ + 1;
  }

  double eta_;
  double max_stage_;
  double increase_;
  double line_rate_;
  double base_rtt_;
  bool measures_rtt_;
  Duration least_rtt_ = Duration::max();
  double rate_ = line_rate_;
  double reference_ = line_rate_;
  Time referenced_at_ = Time::min();
  double stage_ = 0;
  /// U: what is in flight through the busiest port, over its bandwidth-delay product.
  double load_ = 1;
  Time last_sent_at_{};
  std::size_t hop_count_ = 0;
  std::array<wire::Telemetry::Hop, wire::Telemetry::max_hops> last_{};
};

}  // namespace

extern constexpr Algorithm hpcc{.name = "hpcc",
                                .make = Algorithm::make_a<Hpcc>,
                                .uses_acks = true,
                                .uses_telemetry = true,
                                .parameters = hpcc_parameters};

}  // namespace uroce::congestion::algorithms
