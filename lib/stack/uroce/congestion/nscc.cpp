// NSCC, the sender's congestion control of Ultra Ethernet and MRC, sets a window from marks and queueing delay
// together. The constants are those of the reference simulator, htsim.
#include <algorithm>
#include <utility>

#include "rate_control.hpp"

namespace uroce::congestion::algorithms {
namespace {

constexpr std::array nscc_parameters{Parameter{"target_delay", Parameter::Unit::time}};

class Nscc final : public RateControl {
 public:
  explicit Nscc(const Start& start)
      : bytes_per_second_(start.line_rate / 8),
        mtu_(start.mtu),
        given_target_(start.parameter_or(0, 0)),
        fabric_rtt_(to_seconds(start.settings.base_rtt)),
        least_rtt_(start.base_rtt()),
        window_(limit()) {}

  void on_ack(const Ack& ack, Time now) override {
    const auto bytes = static_cast<double>(ack.bytes);
    const double delay = ack.sent_at ? measure(now - *ack.sent_at, ack.is_marked) : mean_delay_;
    arrived_ += bytes;
    to_drain_ -= bytes;
    since_adjustment_ += bytes;
    if (adapts_quickly(ack.is_marked, delay > 4 * target(), ack.bytes_in_flight, now)) return;

    calm_bytes_ = !ack.is_marked && delay < 1e-6 ? calm_bytes_ + bytes : 0;
    if (calm_bytes_ > window_)
      window_ += 0.25 * scale() * bytes;
    else if (!ack.is_marked)
      increase_ += mtu_ * scale() * bytes * (delay < target() ? 4 * (target() - delay) / 12e-6 : 5);
    else if (delay >= target())
      decrease(now);
    adjust(now);
  }

  void on_loss(std::uint64_t bytes, std::uint64_t bytes_in_flight, Time now) override {
    to_drain_ -= static_cast<double>(bytes);
    mean_delay_ += delay_gain * (least_rtt_ - mean_delay_);
    has_lost_ = true;
    if (!adapts_quickly(true, true, bytes_in_flight, now))
      window_ = std::max(window_ - static_cast<double>(bytes), mtu_);
  }

  double window() const override { return window_; }

 private:
  static constexpr double delay_gain = 0.0125;

  /// All flows of a fabric must aim at one delay and grow alike, so these two follow its longest path.
  double target() const { return given_target_ > 0 ? given_target_ : 0.75 * std::max(fabric_rtt_, least_rtt_); }
  double scale() const { return std::max(fabric_rtt_, least_rtt_) * bytes_per_second_ / 150'000; }
  double limit() const { return std::max(1.5 * least_rtt_ * bytes_per_second_, mtu_); }

  /// Returns the queueing delay.
  double measure(Duration sample, bool is_marked) {
    const double rtt = to_seconds(sample);
    const bool replaces_guess = !std::exchange(has_measured_, true) && fabric_rtt_ == 0;
    least_rtt_ = replaces_guess ? rtt : std::min(least_rtt_, rtt);
    const double delay = rtt - least_rtt_;
    mean_delay_ += delay_gain * ((!is_marked && delay > target() ? least_rtt_ / 4 : delay) - mean_delay_);
    return delay;
  }

  /// Under heavy congestion the window becomes what has just arrived. True if the signal needs no more handling, which
  /// is also so for what was in flight at that moment.
  bool adapts_quickly(bool is_marked, bool is_severe, std::uint64_t bytes_in_flight, Time now) {
    bool is_handled = is_marked && to_drain_ > 0;
    if (!is_handled && now > period_end_) {
      is_handled = period_end_ != Time::min() && (is_severe || has_lost_) && arrived_ < limit() / 8;
      if (is_handled) {
        window_ = std::max(arrived_, mtu_);
        to_drain_ = static_cast<double>(bytes_in_flight);
        has_lost_ = false;
      }
      arrived_ = 0;
      period_end_ = now + from_seconds(least_rtt_ + target());
    }
    if (is_handled) increase_ = since_adjustment_ = 0;
    return is_handled;
  }

  void decrease(Time now) {
    if (mean_delay_ <= target() || now < next_decrease_) return;
    window_ *= std::max(0.5, 1 - 0.8 * (mean_delay_ - target()) / mean_delay_);
    next_decrease_ = now + from_seconds(least_rtt_);
  }

  void adjust(Time now) {
    const bool is_due = now >= next_adjustment_;
    if (is_due || since_adjustment_ > 8 * mtu_) {
      window_ += std::exchange(increase_, 0) / window_ + (is_due ? 0.15 * mtu_ * scale() : 0);
      since_adjustment_ = 0;
    }
    if (is_due) next_adjustment_ = now + from_seconds(least_rtt_);
    window_ = std::clamp(window_, mtu_, limit());
  }

  double bytes_per_second_;
  double mtu_;
  double given_target_;
  double fabric_rtt_;
  double least_rtt_;
  double window_;
  double mean_delay_ = 0;
  /// Over the window, it is what the next adjustment adds.
  double increase_ = 0;
  double since_adjustment_ = 0;
  /// In a row, with no mark and hardly any delay.
  double calm_bytes_ = 0;
  /// In this period of the quick adaptation.
  double arrived_ = 0;
  double to_drain_ = 0;
  Time period_end_ = Time::min();
  Time next_decrease_ = Time::min();
  Time next_adjustment_ = Time::min();
  bool has_lost_ = false;
  bool has_measured_ = false;
};

}  // namespace

extern constexpr Algorithm nscc{.name = "nscc",
                                .make = Algorithm::make_a<Nscc>,
                                .uses_ecn = true,
                                .uses_acks = true,
                                .parameters = nscc_parameters};

}  // namespace uroce::congestion::algorithms
