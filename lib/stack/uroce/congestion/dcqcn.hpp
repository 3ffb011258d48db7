#pragma once

#include <uroce/congestion/rate_control.hpp>

namespace uroce::congestion {

/// DCQCN's reaction point. Its timers are worked out when it is called, so an idle QP costs nothing.
class Dcqcn final : public RateControl {
 public:
  Dcqcn(const DcqcnSettings& settings, double line_rate);
  explicit Dcqcn(const Start& start) : Dcqcn(start.settings.dcqcn, start.line_rate) {}

  void on_cnp(Time now) override;
  void on_sent(std::uint64_t bytes, Time now) override;
  double rate() const override { return recovered() ? 0 : current_; }
  Time deadline() const override { return recovered() ? never : increase_at_; }

  double target() const { return target_; }
  /// As of the last CNP.
  double alpha() const { return alpha_; }

  /// With the decay since then, which is otherwise worked out only at the next CNP.
  double alpha_at(Time now) const;

 private:
  bool recovered() const { return current_ >= line_rate_; }
  void update_alpha(Time now);
  void cut(Time now);
  void run_increase_timer(Time now);
  void increase();

  DcqcnSettings settings_;
  double line_rate_;
  double current_;
  double target_;
  double alpha_;
  Time alpha_at_ = never;
  Time increase_at_ = never;
  Time next_cut_ = Time::min();
  std::uint64_t bytes_ = 0;
  std::uint64_t time_steps_ = 0;
  std::uint64_t byte_steps_ = 0;
};

}  // namespace uroce::congestion
