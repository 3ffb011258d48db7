#pragma once

#include <atomic>
#include <mutex>

namespace uroce::verbs {

/// A mutex that a thread in a polling loop cannot keep from one that waits.
class FairMutex {
 public:
  bool try_lock() { return !is_wanted() && held_.try_lock(); }
  void lock() {
    if (try_lock()) return;
    ++waiting_;
    const std::lock_guard next_in_line(turnstile_);
    held_.lock();
    --waiting_;
  }
  void unlock() { held_.unlock(); }

  bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) != 0; }

 private:
  std::mutex held_;
  std::mutex turnstile_;
  std::atomic<unsigned> waiting_ = 0;
};

}  // namespace uroce::verbs
