#pragma once

#include <algorithm>
#include <cstdint>

namespace uroce::congestion {

/// How many packets a QP may have unacknowledged, on a link that drops what its receiver has no room for. A loss halves
/// it, as in TCP. It grows 16 times more slowly than TCP's, because go-back-N pays for each loss with a whole window.
class CongestionWindow {
 public:
  CongestionWindow() = default;
  explicit CongestionWindow(std::uint32_t most) : packets_(most), most_(most), limit_(most) {}

  std::uint32_t packets() const { return std::min(packets_, limit_); }
  std::uint32_t most() const { return most_; }

  /// What the QP's `RateControl` allows.
  void limit_to(std::uint32_t packets) { limit_ = packets; }

  /// A QP that had little in flight was probably not the cause, so it keeps at least a quarter.
  void on_loss(std::uint32_t in_flight) {
    packets_ = std::max({std::min(packets_, in_flight) / 2, packets_ / 4, std::min(fewest, most_)});
    acknowledged_ = 0;
  }
  void on_acknowledged(std::uint32_t count) {
    if (packets_ == most_) [[likely]]
      return;
    acknowledged_ += count;
    if (acknowledged_ < round_trips_per_step * packets_) return;
    acknowledged_ = 0;
    ++packets_;
  }

 private:
  static constexpr std::uint32_t fewest = 8;
  static constexpr std::uint32_t round_trips_per_step = 16;

  std::uint32_t packets_ = 0;
  std::uint32_t most_ = 0;
  std::uint32_t limit_ = 0;
  std::uint32_t acknowledged_ = 0;
};

}  // namespace uroce::congestion
