#pragma once

#include <map>

#include <uroce/attach/attachment.hpp>

#include "fair_mutex.hpp"

namespace uroce::verbs {

/// Polls the engine. The program's own verbs calls do that through `poll` and `push`. When the program is not calling
/// verbs, as the target of a WRITE need not, a background thread does. That thread sleeps whenever it can, because it
/// competes for CPUs with programs that spin. All calls need the mutex.
class ProgressThread : Pinned {
 public:
  class Client {
   public:
    /// Called after each poll.
    virtual void deliver() = 0;

   protected:
    ~Client() = default;
  };

  ProgressThread(Attachment& attachment, FairMutex& mutex, Client& client)
      : attachment_(attachment), mutex_(mutex), client_(client) {}

  void start();

  /// Polls once, for the program.
  void poll() { wake_thread_if_needed(step(Attachment::clock())); }
  /// Polls until what was posted has left, or has to wait.
  void push();
  /// Whether the program has polled for so long without a frame moving that it should yield its CPU.
  bool should_yield() const { return polled_at_ - active_at_ > std::chrono::microseconds(20); }

  /// Between these, the program may be asleep on a completion channel.
  void begin_wait();
  void end_wait() { --waits_; }

  /// Runs `action` in the first poll after `delay`.
  void after(Duration delay, std::function<void()> action);

 private:
  [[gnu::noinline]] Time run_timers(Time now);
  Time step(Time now);
  void wake_thread_if_needed(Time due);

  [[noreturn]] void run();
  Duration poll_for_idle_program(bool was_woken, bool program_was_inside);

  Attachment& attachment_;
  FairMutex& mutex_;
  Client& client_;
  std::multimap<Time, std::function<void()>> timers_;
  std::uint64_t frames_moved_ = 0;
  Time active_at_{};
  /// When the program itself last polled.
  Time polled_at_{};
  std::size_t waits_ = 0;
  Time wakes_at_{};
  /// The program is polling, so the thread wakes only once a tick, to see whether it still is.
  bool is_ticking_ = false;
  unsigned needless_wakes_ = 0;
};

}  // namespace uroce::verbs
