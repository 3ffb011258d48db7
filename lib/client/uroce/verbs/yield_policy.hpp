#pragma once

#include <sched.h>

#include <atomic>

#include <uroce/attach/attachment.hpp>

namespace uroce::verbs {

/// Says when a program that polls in vain should give up its CPU. With more ranks than CPUs, the one that it waits for
/// is probably not running, so it yields at once. Otherwise a yield only adds to the latency, so it spins first.
class YieldPolicy {
 public:
  static constexpr Duration longest_spin = std::chrono::microseconds(20);

  void on_frames() { polls_since_yield_ = 0; }
  /// A completion was polled, or a request posted.
  void on_progress() {
    polls_since_yield_ = 0;
    empty_polls_.store(0, std::memory_order_relaxed);
  }
  /// After a poll that found nothing. A program goes round all its CQs, so one empty poll proves little.
  bool should_yield(Duration idle_for, std::size_t cq_count) {
    empty_polls_.store(empty_polls_.load(std::memory_order_relaxed) + 1, std::memory_order_relaxed);
    if (++polls_since_yield_ <= cq_count || (!is_crowded() && idle_for < longest_spin)) return false;
    polls_since_yield_ = 0;
    return true;
  }
  /// Whether the program's last calls were polls that found nothing. Needs no lock.
  bool is_spinning() const { return empty_polls_.load(std::memory_order_relaxed) >= 2; }

  /// Returns whether another thread had the CPU meanwhile. Needs no lock.
  bool yield() {
    const Time before = Attachment::clock();
    is_yielding_.store(true, std::memory_order_relaxed);
    sched_yield();
    is_yielding_.store(false, std::memory_order_relaxed);
    const bool another_ran = Attachment::clock() - before > std::chrono::microseconds(2);
    const unsigned left = crowded_for_.load(std::memory_order_relaxed);
    crowded_for_.store(another_ran ? 16 : left - (left != 0 ? 1 : 0), std::memory_order_relaxed);
    return another_ran;
  }
  /// The program will poll again as soon as it has a CPU. Needs no lock.
  bool is_yielding() const { return is_yielding_.load(std::memory_order_relaxed); }
  /// Whether other threads have lately been waiting for the program's CPU. Needs no lock.
  bool is_crowded() const { return crowded_for_.load(std::memory_order_relaxed) != 0; }

 private:
  std::size_t polls_since_yield_ = 0;
  std::atomic<std::size_t> empty_polls_ = 0;
  /// How many more yields that find nobody waiting it takes to spin again.
  std::atomic<unsigned> crowded_for_ = 0;
  std::atomic<bool> is_yielding_ = false;
};

}  // namespace uroce::verbs
