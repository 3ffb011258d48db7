#pragma once

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstdint>
#include <vector>

#include <uroce/base/time.hpp>

namespace uroce::flows {

/// Durations, each kept to within 0.4%. It takes 1 KiB for each doubling from the shortest to the longest.
class Histogram {
 public:
  void add(Duration duration, std::uint64_t times = 1) {
    const auto value = static_cast<std::uint64_t>(std::max(duration, Duration{}).count());
    const unsigned shift = std::bit_width(value >> (fine_bits + 1));
    const std::size_t bucket = (shift << fine_bits) + (value >> shift);
    if (bucket - first_ >= counts_.size()) [[unlikely]]
      widen_to(bucket);
    counts_[bucket - first_] += times;
    total_ += times;
  }

  Histogram& operator+=(const Histogram& other) {
    other.for_each([this](Duration duration, std::uint64_t times) { add(duration, times); });
    return *this;
  }

  std::uint64_t size() const { return total_; }

  /// Calls `visit(duration, times)`, the shortest first.
  void for_each(auto&& visit) const {
    for (std::size_t index = 0; index < counts_.size(); ++index)
      if (counts_[index] != 0) visit(middle_of(first_ + index), counts_[index]);
  }

  /// The least duration that `share` of all do not exceed; 0 if there are none.
  Duration quantile(double share) const {
    if (total_ == 0) return {};
    const auto rank = static_cast<std::uint64_t>(std::ceil(share * static_cast<double>(total_)));
    std::size_t index = 0;
    for (std::uint64_t seen = counts_[0]; seen < std::clamp<std::uint64_t>(rank, 1, total_);) seen += counts_[++index];
    return middle_of(first_ + index);
  }

 private:
  static constexpr unsigned fine_bits = 7;

  static Duration middle_of(std::size_t bucket) {
    const std::size_t shift = std::max<std::size_t>(bucket >> fine_bits, 1) - 1;
    return Duration(((bucket - (shift << fine_bits)) << shift) + ((std::uint64_t{1} << shift) >> 1));
  }

  /// By whole doublings, so that it is rare.
  void widen_to(std::size_t bucket) {
    const std::size_t start = bucket >> fine_bits << fine_bits;
    if (counts_.empty()) first_ = start;
    if (start < first_) counts_.insert(counts_.begin(), first_ - start, 0);
    first_ = std::min(first_, start);
    counts_.resize(std::max(counts_.size(), start - first_ + (1 << fine_bits)));
  }

  std::size_t first_ = 0;
  std::vector<std::uint64_t> counts_;
  std::uint64_t total_ = 0;
};

}  // namespace uroce::flows
