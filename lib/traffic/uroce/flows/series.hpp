#pragma once

#include <cstdint>
#include <vector>

#include <uroce/flows/plan.hpp>

namespace uroce::flows {

/// Values over time, in bounded memory: when the bins run out, each two become one.
struct Series {
  /// How values that fall in one bin combine.
  enum class Merge : std::uint8_t { sum, peak };

  /// All series of a plan start alike, so that any two can be brought to one interval.
  static Series for_plan(const Plan& plan, Merge merge);

  /// For what happened just before `time`.
  void add(Time time, std::uint64_t value);
  /// For an amount that built up evenly from `from` until `to`.
  void spread(Time from, Time to, std::uint64_t amount);
  /// The end of the bin that follows `time`.
  Time next_boundary(Time time) const { return (time / interval + 1) * interval; }
  /// Merges bins until they are this long.
  void coarsen_to(Duration longer);

  Merge merge = Merge::sum;
  Duration interval{1};
  std::uint32_t max_bins = 2;
  std::vector<std::uint64_t> bins{};

 private:
  /// Makes room for it.
  std::size_t bin_before(Time time);
  void combine(std::uint64_t& bin, std::uint64_t value) const {
    bin = merge == Merge::sum ? bin + value : std::max(bin, value);
  }
};

}  // namespace uroce::flows
