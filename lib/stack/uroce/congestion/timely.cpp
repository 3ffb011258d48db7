// TIMELY (Mittal et al., SIGCOMM 2015) steers by the round-trip time and its gradient. The defaults are the paper's,
// and the gain, which it does not give, is that of eRPC.
#include <algorithm>
#include <utility>

#include "rate_control.hpp"

namespace uroce::congestion::algorithms {
namespace {

constexpr std::array timely_parameters{
    Parameter{"t_low", Parameter::Unit::time},          Parameter{"t_high", Parameter::Unit::time},
    Parameter{"min_rtt", Parameter::Unit::time},        Parameter{"beta", Parameter::Unit::share},
    Parameter{"gradient_gain", Parameter::Unit::share}, Parameter{"delta", Parameter::Unit::rate},
    Parameter{"segment", Parameter::Unit::count}};

class Timely final : public RateControl {
 public:
  explicit Timely(const Start& start)
      : t_low_(start.parameter_or(0, 50e-6)),
        t_high_(start.parameter_or(1, 500e-6)),
        min_rtt_(start.parameter_or(2, 20e-6)),
        beta_(start.parameter_or(3, 0.8)),
        gain_(start.parameter_or(4, 0.02)),
        delta_(std::min(start.parameter_or(5, start.line_rate / 1000), start.line_rate)),
        segment_(start.parameter_or(6, 16384)),
        line_rate_(start.line_rate),
        rate_(line_rate_) {}

  /// Once per segment, and at most once per round trip: only a packet sent after the last change shows its effect.
  void on_ack(const Ack& ack, Time now) override {
    acknowledged_ += static_cast<double>(ack.bytes);
    if (acknowledged_ < segment_ || !ack.sent_at || *ack.sent_at < changed_at_) return;
    acknowledged_ = 0;
    changed_at_ = now;
    const double rtt = to_seconds(now - *ack.sent_at);
    if (const double last = std::exchange(last_rtt_, rtt); last > 0) {
      rtt_change_ += gain_ * (rtt - last - rtt_change_);
      rate_ = std::clamp(next_rate(rtt, rtt_change_ / min_rtt_), delta_, line_rate_);
    }
  }

  double rate() const override { return rate_ < line_rate_ ? rate_ : 0; }

 private:
  static constexpr unsigned falls_before_hyper_increase = 5;

  double next_rate(double rtt, double gradient) {
    falls_ = gradient < 0 ? falls_ + 1 : 0;
    if (rtt < t_low_) return rate_ + delta_;
    if (rtt <= t_high_ && gradient <= 0) return rate_ + delta_ * (falls_ < falls_before_hyper_increase ? 1 : 5);
    return rate_ * (1 - beta_ * (rtt > t_high_ ? 1 - t_high_ / rtt : gradient));
  }

  double t_low_;
  double t_high_;
  double min_rtt_;
  double beta_;
  double gain_;
  double delta_;
  double segment_;
  double line_rate_;
  double rate_;
  double acknowledged_ = 0;
  double last_rtt_ = 0;
  double rtt_change_ = 0;
  std::uint64_t falls_ = 0;
  Time changed_at_ = Time::min();
};

}  // namespace

extern constexpr Algorithm timely{
    .name = "timely", .make = Algorithm::make_a<Timely>, .uses_acks = true, .parameters = timely_parameters};

}  // namespace uroce::congestion::algorithms
