#pragma once

#include <map>

#include "coarse_clock.hpp"
#include "device_lock.hpp"
#include "yield_policy.hpp"

namespace uroce::verbs {

/// Polls the engines. The program's own verbs calls do that through `poll`, `transmit` and `push`. When the program is
/// not calling verbs, as the target of a WRITE need not, a background thread does. That thread sleeps whenever it can,
/// because it competes for CPUs with programs that spin.
class ProgressThread : Pinned {
 public:
  class Client {
   public:
    /// Called after each poll of a shard.
    virtual void deliver(ShardIndex shard) = 0;

   protected:
    ~Client() = default;
  };

  ProgressThread(Attachment& attachment, DeviceLock& lock, ProcessLock& all_locks, Client& client)
      : attachment_(attachment), lock_(lock), all_locks_(all_locks), client_(client) {}

  void start();
  /// Whether frames have moved since then. It needs no lock.
  bool was_active_since(Time since) const;

  // These need the lock of the shard's group.

  /// Polls the group once, for the program.
  void poll(ShardIndex shard);
  /// Sends what was posted on the shard, unless it has to wait.
  void transmit(ShardIndex shard);
  /// The time of the last of those.
  Time now(ShardIndex shard) { return group_of(shard).clock.last(); }
  Duration idle_for(ShardIndex shard) { return now(shard) - group_of(shard).active_at.load(std::memory_order_relaxed); }
  YieldPolicy& yield_policy(ShardIndex shard) { return group_of(shard).yield_policy; }
  /// Between these, the program may be asleep on a completion channel.
  void begin_wait(ShardIndex shard);
  void end_wait(ShardIndex shard) { --waits_[shard].count; }

  // These need all locks.

  /// Polls until all that is waiting has left, or has to wait.
  void push();
  /// The exact time. No later poll has an earlier one.
  Time read_clock();
  /// After shards have been added, joined or split.
  void look_again();
  /// Runs `action`, with all locks, after `delay`.
  void after(Duration delay, std::function<void()> action);

 private:
  struct alignas(128) Group {
    CoarseClock clock;
    /// When it last moved frames. Those who poll other devices read it without the lock.
    std::atomic<Time> active_at{};
    /// When the program itself last polled.
    Time polled_at{};
    /// When it last polled or posted. The thread reads it without the lock.
    std::atomic<Time> called_at{};
    YieldPolicy yield_policy;
    /// When the thread next looks at the group. The thread reads it without the lock.
    std::atomic<Time> wakes_at{};
    /// The program is polling, so the thread wakes only once a tick, to see whether it still is.
    bool is_ticking = false;
    /// Only the thread uses it: the tick is all that it wakes for.
    bool only_ticks = false;
    unsigned needless_wakes = 0;
  };
  struct alignas(128) Waits {
    std::size_t count = 0;
    bool has_waited = false;
  };

  Group& group_of(ShardIndex shard) { return groups_[lock_.leader_of(shard)]; }
  unsigned members_of(ShardIndex leader) const { return lock_.members_of(leader) & attachment_.shards(); }
  bool has_waits_joined_to(ShardIndex shard) const;
  bool may_be_asleep(ShardIndex leader) const;
  /// For the frames that the program would not see to. False if some are there already.
  bool ask_to_be_woken(ShardIndex leader);
  /// Calls `move` on the shard, and then delivers.
  Time run_shard(ShardIndex index, Group& group, auto&& move);
  /// Polls the shards of a group that need it.
  Time step(ShardIndex leader, Time now);
  void wake_thread_if_needed(ShardIndex leader, Time due);

  [[noreturn]] void run();
  void run_control_plane(bool has_messages);
  /// Whether the program seems about to poll the group again. It needs no lock.
  bool is_program_polling(ShardIndex leader, Time now);
  void serve(ShardIndex leader, bool was_rung, bool program_was_polling);
  void poll_for_idle_program(ShardIndex leader, bool was_rung, bool program_was_polling);

  Attachment& attachment_;
  DeviceLock& lock_;
  ProcessLock& all_locks_;
  Client& client_;
  /// Only for valgrind to find.
  const void* tls_table_ = nullptr;
  std::multimap<Time, std::function<void()>> timers_;
  std::atomic<Time> timers_due_ = never;
  /// By leader.
  std::array<Group, attach::shard_count> groups_;
  std::array<Waits, attach::shard_count> waits_;
};

}  // namespace uroce::verbs
