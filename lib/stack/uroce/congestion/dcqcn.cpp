#include "dcqcn.hpp"

#include <algorithm>
#include <cmath>

namespace uroce::congestion {
namespace {

/// Halving the distance never reaches the line rate, and a QP that is this close should bypass its pacer.
constexpr double as_good_as_line_rate = 0.999;
/// After this many increases the rate only trails the target, by one step.
constexpr std::int64_t settling_steps = 64;

}  // namespace

Dcqcn::Dcqcn(const DcqcnSettings& settings, double line_rate)
    : settings_(settings),
      line_rate_(line_rate),
      current_(line_rate),
      target_(line_rate),
      alpha_(settings.initial_alpha) {}

void Dcqcn::on_cnp(Time now) {
  run_increase_timer(now);
  update_alpha(now);
  if (now >= next_cut_) cut(now);
  if (settings_.periodic_alpha) return;
  alpha_ += settings_.gain * (1 - alpha_);
  alpha_at_ = now + settings_.alpha_period;
}

/// `alpha_at_` ends the period of the last CNP, and the periods since then had none.
double Dcqcn::alpha_at(Time now) const {
  if (now < alpha_at_) return alpha_;
  const std::int64_t periods = (now - alpha_at_) / settings_.alpha_period + 1;
  const double raised = settings_.periodic_alpha ? alpha_ + settings_.gain * (1 - alpha_) : alpha_;
  return raised * std::pow(1 - settings_.gain, static_cast<double>(periods - (settings_.periodic_alpha ? 1 : 0)));
}

void Dcqcn::update_alpha(Time now) {
  if (alpha_at_ == never) alpha_at_ = now + settings_.alpha_period;
  if (now < alpha_at_) return;
  alpha_ = alpha_at(now);
  alpha_at_ += ((now - alpha_at_) / settings_.alpha_period + 1) * settings_.alpha_period;
}

void Dcqcn::cut(Time now) {
  if (settings_.clamp_target || time_steps_ + byte_steps_ != 0) target_ = current_;
  const double kept = std::max(1 - alpha_ * settings_.cut, settings_.least_kept);
  current_ = std::min(current_, std::max(current_ * kept, settings_.min_rate));
  bytes_ = time_steps_ = byte_steps_ = 0;
  increase_at_ = now + settings_.increase_period;
  next_cut_ = now + settings_.cut_interval;
}

void Dcqcn::on_sent(std::uint64_t bytes, Time now) {
  run_increase_timer(now);
  for (bytes_ += bytes; bytes_ >= settings_.increase_bytes && !recovered(); bytes_ -= settings_.increase_bytes) {
    ++byte_steps_;
    increase();
  }
}

void Dcqcn::run_increase_timer(Time now) {
  if (now < increase_at_ || recovered()) return;
  std::int64_t due = (now - increase_at_) / settings_.increase_period + 1;
  increase_at_ += due * settings_.increase_period;
  for (; due > 0 && !recovered(); --due) {
    ++time_steps_;
    const double before = target_;
    increase();
    // From here on every step adds the same, so the steps of a long idle time are applied all at once.
    if (due > 2 * settling_steps && time_steps_ > std::max<std::uint64_t>(byte_steps_, settings_.fast_recovery_steps)) {
      const std::int64_t skipped = due - settling_steps;
      target_ = std::min(line_rate_, target_ + (target_ - before) * static_cast<double>(skipped));
      time_steps_ += skipped;
      due -= skipped;
    }
  }
}

void Dcqcn::increase() {
  const auto [fewer, more] = std::minmax(time_steps_, byte_steps_);
  if (fewer >= settings_.fast_recovery_steps)
    target_ += settings_.hyper_increase * static_cast<double>(fewer - settings_.fast_recovery_steps + 1);
  else if (more >= settings_.fast_recovery_steps)
    target_ += settings_.additive_increase;
  target_ = std::min(target_, line_rate_);
  current_ = (current_ + target_) / 2;
  if (current_ >= as_good_as_line_rate * line_rate_) current_ = line_rate_;
}

namespace algorithms {

extern constexpr Algorithm dcqcn{.name = "dcqcn", .make = Algorithm::make_a<Dcqcn>, .uses_ecn = true};

}  // namespace algorithms
}  // namespace uroce::congestion
