#pragma once

#include <uroce/fabric/statistics.hpp>
#include <uroce/fabric/switch_settings.hpp>

namespace uroce::fabric {

/// What one port has received on one priority, and its switch still holds.
struct IngressShare {
  std::uint64_t shared_bytes = 0;
  std::uint64_t headroom_bytes = 0;
  /// The sender must be paused.
  bool congested = false;
};

/// One switch's memory: who may have some, and who must be paused.
class SharedBuffer {
 public:
  // Virtual output queues are meant to be deep, so they pause a host only when the memory runs out.
  explicit SharedBuffer(const SwitchSettings& settings)
      : free_(settings.buffer),
        queue_limit_(settings.queue_limit),
        xoff_(settings.mode == Mode::scheduled ? UINT64_MAX : settings.pfc.xoff),
        xon_(settings.mode == Mode::scheduled ? UINT64_MAX : settings.pfc.xon),
        alpha_(settings.mode == Mode::scheduled ? 0 : settings.pfc.alpha.value_or(0)) {}

  /// A queue may be as long as what is left, so one alone takes half, and others always find room.
  bool has_room(std::uint64_t queued_bytes, std::uint32_t size) const {
    return queued_bytes + size <= std::min(free_, queue_limit_);
  }

  bool admit_lossy(IngressShare& share, std::uint64_t queued_bytes, std::uint32_t size) {
    if (!has_room(queued_bytes, size)) return false;
    take(share, size);
    return true;
  }

  bool admit_lossless(IngressShare& share, std::uint64_t headroom, std::uint32_t size) {
    if (size <= free_ && share.shared_bytes + size <= threshold(xoff_, 1)) {
      take(share, size);
      return true;
    }
    const bool fits = share.headroom_bytes + size <= headroom;
    if (fits) share.headroom_bytes += size;
    // Only a release ends a pause, so there must be something to release.
    share.congested = share.shared_bytes + share.headroom_bytes != 0;
    return fits;
  }

  /// Headroom is emptied first, to be ready for the next pause.
  void release(IngressShare& share, std::uint32_t size) {
    const std::uint64_t from_headroom = std::min<std::uint64_t>(size, share.headroom_bytes);
    share.headroom_bytes -= from_headroom;
    share.shared_bytes -= size - from_headroom;
    free_ += size - from_headroom;
    if (share.headroom_bytes == 0 && share.shared_bytes <= threshold(xon_, 15.0 / 16)) share.congested = false;
  }

 private:
  std::uint64_t threshold(std::uint64_t fixed, double share) const {
    return alpha_ > 0 ? std::min(fixed, static_cast<std::uint64_t>(share * alpha_ * static_cast<double>(free_)))
                      : fixed;
  }

  void take(IngressShare& share, std::uint32_t size) {
    share.shared_bytes += size;
    free_ -= size;
  }

  std::uint64_t free_;
  std::uint64_t queue_limit_;
  std::uint64_t xoff_;
  std::uint64_t xon_;
  double alpha_;
};

}  // namespace uroce::fabric
