#pragma once

#include <algorithm>
#include <cmath>
#include <map>

#include <uroce/flows/histogram.hpp>

namespace uroce::flows {

/// Messages' times over their ideal times, by group and size. Its memory does not grow with their number.
struct Slowdowns {
  /// Messages whose sizes differ by less than a tenth.
  struct SizeClass {
    SizeClass& operator+=(const SizeClass& other) {
      largest = std::max(largest, other.largest);
      ratios += other.ratios;
      return *this;
    }
    double quantile(double share) const { return static_cast<double>(ratios.quantile(share).count()) / unit; }

    std::uint32_t largest = 0;
    Histogram ratios{};
  };

  void add(std::uint32_t group, std::uint32_t size, double ratio, std::uint32_t times) {
    SizeClass& alike = classes[{group, static_cast<std::uint32_t>(8 * std::log2(size + 1.0))}];
    alike.largest = std::max(alike.largest, size);
    alike.ratios.add(Duration(std::llround(std::clamp(ratio, 1.0, 1e12) * unit)), times);
  }

  /// What stands for a ratio of 1. It is the middle of a histogram's bucket.
  static constexpr double unit = 1028;

  std::map<std::pair<std::uint32_t, std::uint32_t>, SizeClass> classes{};
};

}  // namespace uroce::flows
