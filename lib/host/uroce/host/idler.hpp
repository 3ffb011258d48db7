#pragma once

#include <sched.h>

#include <algorithm>
#include <cstdint>
#include <thread>

#include <uroce/base/time.hpp>

namespace uroce::host {

/// Backs a poll loop off when nothing happens: it spins, then yields, then sleeps for longer and longer. The links have
/// no receive interrupt, so the longest sleep is also how late an idle host answers.
class Idler {
 public:
  explicit Idler(bool busy_poll = false) : spin_(busy_poll ? Duration::max() : std::chrono::microseconds(50)) {}

  /// `activity` is any count that grows when the loop has done something. `due` is when it must poll again.
  void after_poll(Time now, Time due, std::uint64_t activity) {
    using namespace std::chrono_literals;
    if (activity != activity_) {
      activity_ = activity;
      active_at_ = now;
    }
    const Duration idle = now - active_at_;
    if (idle < spin_) return;
    if (idle < 1ms || due <= now + oversleep)
      sched_yield();
    else
      std::this_thread::sleep_for(std::min<Duration>({due - now - oversleep, idle / 4, 4ms}));
  }

 private:
  static constexpr Duration oversleep = std::chrono::microseconds(100);

  Duration spin_;
  std::uint64_t activity_ = 0;
  Time active_at_{};
};

}  // namespace uroce::host
