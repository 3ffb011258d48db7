#pragma once

#include <map>

#include <uroce/attach/attachment.hpp>

#include "fair_mutex.hpp"

namespace uroce::verbs {

/// Keeps the engine going. The program's own calls poll it, and a thread covers for them while the program makes none,
/// as the target of a WRITE never does. That thread must sleep whenever it can: it competes with programs that spin.
/// All calls need the mutex.
class Pump : Pinned {
 public:
  class Client {
   public:
    /// After each poll.
    virtual void deliver() = 0;

   protected:
    ~Client() = default;
  };

  Pump(Attachment& attachment, FairMutex& mutex, Client& client)
      : attachment_(attachment), mutex_(mutex), client_(client) {}

  void start();

  /// Polls once, for the program.
  void poll() { hand_over(step(Attachment::clock())); }
  /// Polls until what was posted has left, or has to wait.
  void push();
  /// Whether the program has polled in vain for so long that it should let others run.
  bool is_starved() const { return polled_at_ - active_at_ > std::chrono::microseconds(20); }

  /// Between these, the program may be asleep on a completion channel.
  void begin_wait();
  void end_wait() { --waits_; }

  /// Runs `action` in the first poll after `delay`.
  void after(Duration delay, std::function<void()> action);

 private:
  [[gnu::noinline]] Time run_timers(Time now);
  Time step(Time now);
  void hand_over(Time due);

  [[noreturn]] void cover();
  Duration take_turn(bool was_called, bool program_was_inside);

  Attachment& attachment_;
  FairMutex& mutex_;
  Client& client_;
  std::multimap<Time, std::function<void()>> timers_;
  std::uint64_t frames_moved_ = 0;
  Time active_at_{};
  /// By the program.
  Time polled_at_{};
  std::size_t waits_ = 0;
  Time wakes_at_{};
  /// The thread looks in once a tick, because the program is polling.
  bool is_ticking_ = false;
  unsigned needless_wakes_ = 0;
};

}  // namespace uroce::verbs
