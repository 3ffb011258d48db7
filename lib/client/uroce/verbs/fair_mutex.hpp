#pragma once

#include <atomic>
#include <cstdint>
#include <mutex>

// ThreadSanitizer's, in a program that has it, which would otherwise not see this lock.
extern "C" {
[[gnu::weak]] void AnnotateHappensBefore(const char* file, int line, const void* address);
[[gnu::weak]] void AnnotateHappensAfter(const char* file, int line, const void* address);
}

namespace uroce::verbs {

/// A mutex that goes to a waiting thread next, so that a thread that locks it in a polling loop cannot starve the
/// others. Unlocking is a plain store, which does not wait for the frames just written to reach the other core.
class FairMutex {
 public:
  void lock() {
    if (is_wanted() || held_.exchange(1, std::memory_order_acquire) != 0) [[unlikely]]
      wait_in_line();
    owner_.store(__builtin_thread_pointer(), std::memory_order_relaxed);
    if (AnnotateHappensAfter != nullptr) AnnotateHappensAfter(__FILE_NAME__, __LINE__, this);
  }
  void unlock() {
    if (AnnotateHappensBefore != nullptr) AnnotateHappensBefore(__FILE_NAME__, __LINE__, this);
    owner_.store(nullptr, std::memory_order_relaxed);
    held_.store(0, std::memory_order_release);
    std::atomic_signal_fence(std::memory_order_seq_cst);
    if (has_sleeper_.load(std::memory_order_relaxed)) [[unlikely]]
      wake_sleeper();
  }

  bool is_held_by_this_thread() const { return owner_.load(std::memory_order_relaxed) == __builtin_thread_pointer(); }
  bool is_held() const { return held_.load(std::memory_order_relaxed) != 0; }
  bool is_wanted() const { return waiting_.load(std::memory_order_relaxed) != 0; }

 private:
  [[gnu::noinline]] void wait_in_line();
  [[gnu::noinline]] void wake_sleeper();
  bool spin_for(int tries);

  std::atomic<std::uint32_t> held_ = 0;
  std::atomic<bool> has_sleeper_ = false;
  std::atomic<unsigned> waiting_ = 0;
  std::atomic<const void*> owner_ = nullptr;
  /// Held by the thread that is next in line.
  std::mutex turnstile_;
};

}  // namespace uroce::verbs
