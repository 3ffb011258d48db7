#pragma once

#include <algorithm>
#include <array>
#include <bit>

#include <uroce/base/intrusive_list.hpp>
#include <uroce/base/time.hpp>

namespace uroce::engine {

template <typename T>
struct Timer {
  explicit Timer(T* of) : owner(of) {}

  T* owner;
  Time due = never;
  ListHook<Timer> hook{this};
};

/// A hierarchical timer wheel: scheduling and expiry take constant time, however many timers there are.
/// A timer fires up to one tick of 64 ns late, and never early.
template <typename T>
class TimerWheel {
 public:
  /// Does nothing if the timer is set to fire sooner: a deadline that keeps moving later costs nothing until then.
  void schedule_by(Timer<T>& timer, Time due) {
    if (due >= timer.due) return;
    timer.due = due;
    timer.hook.unlink();
    insert(timer);
  }

  /// No timer is due before this.
  Time next_due() const { return next_due_; }

  void expire(Time now, auto&& fire) {
    while (next_due_ <= now) {
      const int level = lowest_level();
      const int slot = std::countr_zero(occupied_[level]);
      elapsed_ = start_of(level, slot);
      occupied_[level] &= occupied_[level] - 1;
      const int next_level = lowest_level();
      next_due_ = next_level == levels ? never : time_of(start_of(next_level, std::countr_zero(occupied_[next_level])));
      // Neither branch can put a timer back into this slot: it goes to a lower level, or to a later tick.
      for (IntrusiveList<Timer<T>>& list = slots_[level][slot]; !list.empty();) {
        Timer<T>& timer = list.pop_front();
        if (timer.due > now) {
          insert(timer);
        } else {
          timer.due = never;
          fire(*timer.owner);
        }
      }
    }
  }

 private:
  static constexpr int tick_bits = 6;
  static constexpr int slot_bits = 6;
  static constexpr int levels = 10;

  static Time time_of(std::uint64_t tick) { return Time(tick << tick_bits); }

  void insert(Timer<T>& timer) {
    const std::uint64_t rounded_up = (std::max<std::int64_t>(timer.due.count(), 0) + (1 << tick_bits) - 1) >> tick_bits;
    const std::uint64_t tick = std::max(rounded_up, elapsed_ + 1);
    const int level = (std::bit_width(tick ^ elapsed_) - 1) / slot_bits;
    const int slot = (tick >> (level * slot_bits)) % (1 << slot_bits);
    slots_[level][slot].push_back(timer.hook);
    occupied_[level] |= std::uint64_t{1} << slot;
    next_due_ = std::min(next_due_, time_of(start_of(level, slot)));
  }

  int lowest_level() const {
    return std::ranges::find_if(occupied_, [](std::uint64_t bits) { return bits != 0; }) - occupied_.begin();
  }

  std::uint64_t start_of(int level, std::uint64_t slot) const {
    const int above = (level + 1) * slot_bits;
    return (elapsed_ >> above << above) | (slot << (level * slot_bits));
  }

  Time next_due_ = never;
  std::uint64_t elapsed_ = 0;
  /// A bit may outlive its slot's timers, which costs one early wake-up.
  std::array<std::uint64_t, levels> occupied_{};
  std::array<std::array<IntrusiveList<Timer<T>>, 1 << slot_bits>, levels> slots_;
};

}  // namespace uroce::engine
