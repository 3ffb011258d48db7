#pragma once

#include <deque>

#include <uroce/base/time.hpp>
#include <uroce/daemon/byte_ring.hpp>

namespace uroce::daemon {

/// What precedes each frame on the control socket. One with no frame ends the capture.
struct CapturedFrame {
  Duration unix_time{};
  std::uint64_t size = 0;
  /// Frames left out so far, because the reader was too slow.
  std::uint64_t missed = 0;
};

/// Frames on their way from the lcores to one `uroce capture`.
class LiveCapture {
 public:
  explicit LiveCapture(std::size_t lcores) {
    while (rings_.size() < lcores) rings_.emplace_back(ring_bytes);
  }

  void add(std::uint32_t lcore, Bytes frame, Duration unix_time) {
    if (rings_[lcore].has_room(sizeof(CapturedFrame) + frame.size()))
      rings_[lcore].push(CapturedFrame{unix_time, frame.size(), missed()}, frame);
    else
      missed_.fetch_add(1, std::memory_order_relaxed);
  }

  void take(std::vector<std::uint8_t>& into) {
    for (ByteRing& ring : rings_) ring.take(into);
  }
  std::uint64_t missed() const { return missed_.load(std::memory_order_relaxed); }

 private:
  static constexpr std::size_t ring_bytes = 8 << 20;

  std::deque<ByteRing> rings_;
  std::atomic<std::uint64_t> missed_ = 0;
};

}  // namespace uroce::daemon
