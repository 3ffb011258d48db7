#include "rate_control.hpp"

#include <algorithm>
#include <stdexcept>
#include <string>

namespace uroce {

namespace congestion {
namespace algorithms {

constexpr Algorithm none{"none"};
extern const Algorithm UROCE_ALGORITHMS;

}  // namespace algorithms

std::span<const Algorithm> all_algorithms() {
  using namespace algorithms;
  static const std::array all{none, UROCE_ALGORITHMS};
  return all;
}

std::vector<std::string_view> algorithm_names() {
  std::vector<std::string_view> names(all_algorithms().size());
  std::ranges::transform(all_algorithms(), names.begin(), &Algorithm::name);
  return names;
}

std::unique_ptr<RateControl> make_rate_control(const CongestionSettings& settings, double line_rate,
                                               std::uint32_t mtu) {
  const Algorithm& chosen = algorithm_of(settings);
  std::size_t first = 0;
  for (const Algorithm& earlier : std::span(all_algorithms().data(), &chosen)) first += earlier.parameters.size();
  const auto parameters = std::span(settings.parameters).subspan(first, chosen.parameters.size());
  return chosen.make != nullptr ? chosen.make({settings, parameters, line_rate, mtu}) : nullptr;
}

}  // namespace congestion

CongestionSettings::Algorithm CongestionSettings::named(std::string_view name) {
  const auto all = congestion::all_algorithms();
  const auto found = std::ranges::find(all, name, &congestion::Algorithm::name);
  if (found == all.end()) throw std::invalid_argument("there is no congestion control called " + std::string(name));
  return static_cast<Algorithm>(found - all.begin());
}

bool CongestionSettings::uses_ecn() const { return congestion::algorithm_of(*this).uses_ecn; }

bool CongestionSettings::uses_acks() const { return congestion::algorithm_of(*this).uses_acks; }

void CongestionSettings::set(std::string_view parameter, double value) {
  if (!(value > 0)) throw std::invalid_argument(std::string(parameter) + " must be above 0");
  std::size_t place = 0;
  bool is_known = false;
  for (const congestion::Algorithm& each : congestion::all_algorithms())
    for (const congestion::Parameter& known : each.parameters) {
      if (known.name == parameter) parameters.at(place) = value;
      is_known |= known.name == parameter;
      ++place;
    }
  if (!is_known) throw std::invalid_argument("no congestion control has a parameter " + std::string(parameter));
}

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
  require(static_cast<std::size_t>(algorithm) < congestion::all_algorithms().size(), "there is no such algorithm");
  require(base_rtt >= Duration{} && base_rtt <= std::chrono::minutes(10), "base_rtt must be from 0 to 10min");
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

}  // namespace uroce
