#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <functional>
#include <vector>

#include <uroce/base/time.hpp>

namespace uroce::traffic {

/// Durations in fixed memory, each kept to within 0.4%.
class Histogram {
 public:
  void add(Duration duration) {
    const auto value = static_cast<std::uint64_t>(std::max(duration, Duration{}).count());
    const unsigned shift = std::bit_width(value >> (fine_bits + 1));
    ++counts_[(shift << fine_bits) + (value >> shift)];
    ++total_;
  }

  Histogram& operator+=(const Histogram& other) {
    std::ranges::transform(counts_, other.counts_, counts_.begin(), std::plus{});
    total_ += other.total_;
    return *this;
  }

  std::uint64_t size() const { return total_; }

  /// The least duration that `share` of all do not exceed; 0 if there are none.
  Duration quantile(double share) const {
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(total_)));
    std::size_t bucket = 0;
    for (std::uint64_t seen = counts_[0]; seen < std::min(std::max<std::uint64_t>(rank, 1), total_);)
      seen += counts_[++bucket];
    const std::size_t shift = std::max<std::size_t>(bucket >> fine_bits, 1) - 1;
    return Duration(((bucket - (shift << fine_bits)) << shift) + ((std::uint64_t{1} << shift) >> 1));
  }

 private:
  static constexpr unsigned fine_bits = 7;

  std::vector<std::uint64_t> counts_ = std::vector<std::uint64_t>(64 << fine_bits);
  std::uint64_t total_ = 0;
};

}  // namespace uroce::traffic
