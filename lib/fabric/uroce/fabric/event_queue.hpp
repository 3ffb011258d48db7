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

/// When each of a fixed set of slots is next due, kept in a tournament tree. Of two that tie, the lower slot is first.
class EventQueue {
 public:
  struct Entry {
    Picoseconds due = not_due;
    std::uint32_t slot = 0;
  };

  explicit EventQueue(std::size_t slots) : leaves_(std::bit_ceil(slots + 1)), entries_(2 * leaves_) {
    for (std::uint32_t slot = 0; slot < leaves_; ++slot) entries_[leaves_ + slot].slot = slot;
    for (std::size_t at = leaves_ - 1; at > 0; --at) entries_[at] = entries_[2 * at];
  }

  Entry first() const { return entries_[1]; }
  Picoseconds due(std::uint32_t slot) const { return entries_[leaves_ + slot].due; }

  void set(std::uint32_t slot, Picoseconds due) {
    std::size_t at = leaves_ + slot;
    if (entries_[at].due == due) return;
    Entry* const entries = entries_.data();
    entries[at].due = due;
    // The winner of each comparison is unpredictable, so it is chosen with masks to avoid mispredicted branches.
    for (auto best = static_cast<std::uint64_t>(due.count()); at > 1;) {
      const Entry rival = entries[at ^ 1];
      const auto rival_due = static_cast<std::uint64_t>(rival.due.count());
      const std::uint32_t lost = -static_cast<std::uint32_t>(rival_due < best + (at & 1));
      best = std::min(best, rival_due);
      slot ^= (slot ^ rival.slot) & lost;
      entries[at /= 2] = {Picoseconds(best), slot};
    }
  }

 private:
  std::size_t leaves_;
  std::vector<Entry> entries_;
};

}  // namespace uroce::fabric
