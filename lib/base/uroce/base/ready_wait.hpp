#pragma once

#include <poll.h>

#include <chrono>

namespace uroce {

/// Waits for a descriptor any number of times, for about a millisecond in all.
class ReadyWait {
 public:
  ReadyWait(int descriptor, short events) : descriptor_(descriptor), events_(events) {}

  /// True also if reading or writing it would fail at once.
  bool is_ready() const {
    pollfd watched{descriptor_, events_, 0};
    return std::chrono::steady_clock::now() < end_ && poll(&watched, 1, 1) > 0;
  }

 private:
  int descriptor_;
  short events_;
  std::chrono::steady_clock::time_point end_ = std::chrono::steady_clock::now() + std::chrono::milliseconds(1);
};

}  // namespace uroce
