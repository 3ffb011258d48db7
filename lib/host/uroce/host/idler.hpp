#pragma once

#include <cstdint>

#include <uroce/base/time.hpp>
#include <uroce/link/link.hpp>

namespace uroce::host {

/// Backs a poll loop off when nothing happens: it spins, then yields, then sleeps for longer and longer.
class Idler {
 public:
  /// A frame on `link` ends a sleep if the link can announce it, and so does the eventfd `wake_event`.
  explicit Idler(bool busy_poll = false, Link* link = nullptr, int wake_event = -1)
      : spin_(busy_poll ? Duration::max() : std::chrono::microseconds(50)), link_(link), wake_event_(wake_event) {}

  /// `activity` is any count that grows when the loop has done something. `due` is when it must poll again.
  void after_poll(Time now, Time due, std::uint64_t activity) {
    if (activity != activity_) {
      activity_ = activity;
      active_at_ = now;
    }
    if (now - active_at_ >= spin_) [[unlikely]]
      rest(now, due);
  }
  /// Under a second.
  void set_longest_sleep(Duration longest) { longest_sleep_ = longest; }
  /// Ends the sleep, or the next one. Any thread may call it.
  void wake() const;

 private:
  void rest(Time now, Time due) const;

  Duration spin_;
  Duration longest_sleep_ = SleepPlan::unannounced;
  Link* link_;
  int wake_event_;
  std::uint64_t activity_ = 0;
  Time active_at_{};
};

}  // namespace uroce::host
