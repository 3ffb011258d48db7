#include "series.hpp"

#include <algorithm>
#include <utility>

namespace uroce::flows {

Series Series::for_plan(const Plan& plan, Merge merge) {
  // Fewer where there are thousands of flows, which would otherwise make a report of tens of megabytes.
  std::uint32_t bins = 200;
  if (plan.flows.size() > 1000) bins = 50;
  if (plan.flows.size() > 4000) bins = 10;
  const Duration interval = plan.end == never ? std::chrono::microseconds(1) : (plan.end + Duration(bins - 1)) / bins;
  return {.merge = merge, .interval = std::max(interval, Duration(1)), .max_bins = bins};
}

std::size_t Series::bin_before(Time time) {
  const Time inside = std::max(time - Duration(1), Time{});
  auto bin = static_cast<std::size_t>(inside / interval);
  if (bin >= bins.size()) [[unlikely]] {
    for (; bin >= max_bins; bin /= 2) coarsen_to(2 * interval);
    bins.resize(std::max(bins.size(), bin + 1));
  }
  return bin;
}

void Series::add(Time time, std::uint64_t value) {
  const std::size_t bin = bin_before(time);
  combine(bins[bin], value);
}

void Series::spread(Time from, Time to, std::uint64_t amount) {
  std::size_t bin = bin_before(to);
  for (Time start = interval * bin; bin > 0 && start > from; start -= interval) {
    const auto part =
        static_cast<std::uint64_t>(static_cast<double>(amount) * to_seconds(to - start) / to_seconds(to - from));
    bins[bin--] += part;
    amount -= part;
    to = start;
  }
  bins[bin] += amount;
}

void Series::coarsen_to(Duration longer) {
  for (; interval < longer; interval *= 2) {
    for (std::size_t i = 1; i < bins.size(); ++i) combine(bins[i / 2], std::exchange(bins[i], 0));
    bins.resize((bins.size() + 1) / 2);
  }
}

}  // namespace uroce::flows
