#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <vector>

#include <uroce/base/time.hpp>

namespace uroce::fabric {

/// The fabric's time, which lasts for 100 days.
using Picoseconds = std::chrono::duration<std::int64_t, std::pico>;
inline constexpr Picoseconds not_due = Picoseconds::max();
inline constexpr Time end_of_time = std::chrono::days(100);

constexpr Picoseconds to_fine(Time time) { return time >= end_of_time ? not_due : Picoseconds(time); }
constexpr Time round_down(Picoseconds time) { return std::chrono::duration_cast<Time>(time); }
constexpr Time round_up(Picoseconds time) { return time == not_due ? never : round_down(time + Picoseconds(999)); }

/// When each of a fixed set of slots is next due, as a tournament. Of two that tie, the lower slot is first.
class Agenda {
 public:
  struct Entry {
    Picoseconds due = not_due;
    std::uint32_t slot = 0;
  };

  explicit Agenda(std::size_t slots) : leaves_(std::bit_ceil(slots + 1)), entries_(2 * leaves_) {
    for (std::uint32_t slot = 0; slot < leaves_; ++slot) entries_[leaves_ + slot].slot = slot;
    for (std::size_t at = leaves_ - 1; at > 0; --at) entries_[at] = entries_[2 * at];
  }

  Entry first() const { return entries_[1]; }
  Picoseconds due(std::uint32_t slot) const { return entries_[leaves_ + slot].due; }

  void set(std::uint32_t slot, Picoseconds due) {
    std::size_t at = leaves_ + slot;
    if (entries_[at].due == due) return;
    entries_[at].due = due;
    for (; at > 1; at /= 2) {
      const std::size_t left = at & ~std::size_t{1};
      const Entry winner = entries_[left + static_cast<std::size_t>(entries_[left + 1].due < entries_[left].due)];
      Entry& parent = entries_[at / 2];
      if (winner.slot != slot && winner.slot == parent.slot) return;
      parent = winner;
    }
  }

 private:
  std::size_t leaves_;
  std::vector<Entry> entries_;
};

}  // namespace uroce::fabric
