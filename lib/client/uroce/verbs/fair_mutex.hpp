#pragma once

#include <atomic>
#include <mutex>

namespace uroce::verbs {

/// A mutex that goes to a waiting thread next, so that a thread that locks it in a polling loop cannot starve the
/// others.
class FairMutex {
 public:
  bool try_lock() {
    if (is_wanted() || !held_.try_lock()) return false;
    owner_.store(__builtin_thread_pointer(), std::memory_order_relaxed);
    return true;
  }
  void lock() {
    if (try_lock()) return;
    ++waiting_;
    const std::lock_guard next_in_line(turnstile_);
    held_.lock();
    owner_.store(__builtin_thread_pointer(), std::memory_order_relaxed);
    --waiting_;
  }
  void unlock() {
    owner_.store(nullptr, std::memory_order_relaxed);
    held_.unlock();
  }

  bool is_held_by_this_thread() const { return owner_.load(std::memory_order_relaxed) == __builtin_thread_pointer(); }
  bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) != 0; }

 private:
  std::mutex held_;
  std::atomic<const void*> owner_ = nullptr;
  std::mutex turnstile_;
  std::atomic<unsigned> waiting_ = 0;
};

}  // namespace uroce::verbs
