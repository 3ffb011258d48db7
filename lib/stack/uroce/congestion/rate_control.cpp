#include "rate_control.hpp"

#include <stdexcept>

#include "dcqcn.hpp"

namespace uroce {

DcqcnSettings DcqcnSettings::connectx() {
  using std::chrono::microseconds;
  return {.gain = 1 - 1019.0 / 1024,
          .initial_alpha = 1023.0 / 1024,
          .alpha_period = microseconds(1),
          .periodic_alpha = true,
          .least_kept = 0.5,
          .cut_interval = microseconds(4),
          .clamp_target = false,
          .increase_period = microseconds(300),
          .increase_bytes = std::uint64_t{32767} * 64,
          .fast_recovery_steps = 1,
          .additive_increase = 5e6,
          .hyper_increase = 50e6};
}

void CongestionSettings::validate() const {
  const auto require = [](bool holds, const char* otherwise) {
    if (!holds) throw std::invalid_argument(otherwise);
  };
  const auto is_share = [](double value) { return value >= 0 && value <= 1; };
  const auto is_period = [](Duration value) {
    return value >= std::chrono::microseconds(1) && value <= std::chrono::seconds(10);
  };
  require(is_share(dcqcn.gain) && is_share(dcqcn.initial_alpha) && is_share(dcqcn.cut) && is_share(dcqcn.least_kept),
          "gain, initial_alpha, cut and least_kept must be from 0 to 1");
  require(is_period(dcqcn.alpha_period) && is_period(dcqcn.increase_period),
          "alpha_period and increase_period must be from 1us to 10s");
  require(dcqcn.cut_interval >= Duration{} && dcqcn.cut_interval <= std::chrono::seconds(10),
          "cut_interval must be from 0 to 10s");
  require(dcqcn.increase_bytes >= 1024, "increase_bytes must be at least 1KiB");
  require(dcqcn.min_rate >= 1e3 && dcqcn.additive_increase >= 1e3 && dcqcn.hyper_increase >= 1e3,
          "min_rate, additive_increase and hyper_increase must be at least 1kbps");
}

std::unique_ptr<congestion::RateControl> congestion::make_rate_control(const CongestionSettings& settings,
                                                                       double line_rate) {
  return settings.enabled() ? std::make_unique<Dcqcn>(settings.dcqcn, line_rate) : nullptr;
}

}  // namespace uroce
