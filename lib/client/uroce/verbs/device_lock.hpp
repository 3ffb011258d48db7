#pragma once

#include <uroce/attach/protocol.hpp>

#include "fair_mutex.hpp"
#include "page_observer.hpp"

namespace uroce::verbs {

using attach::ShardIndex;

/// Calls `visit(index)` for each bit that is set.
void for_each_shard_in(unsigned bits, auto&& visit) {
  for (; bits != 0; bits &= bits - 1) visit(static_cast<ShardIndex>(std::countr_zero(bits)));
}

/// The locks of a device's shards. Shards form groups, each with one lock, which is that of its lowest shard: its
/// leader. A call on the data path locks one group, and every other call locks them all.
///
/// All shards start as one group, so that a program with one thread polls them all in any call. Once several threads
/// make calls, only shards that have been joined stay together.
class DeviceLock : Pinned {
 public:
  /// Holds the lock of a shard's group.
  class GroupGuard : Pinned {
   public:
    /// `shard` changes only while all groups are locked.
    GroupGuard(DeviceLock& lock, const std::atomic<ShardIndex>& shard) : lock_(lock) {
      for (;; lock.mutex_of(leader_).unlock()) {
        leader_ = lock.leader_of(shard.load(std::memory_order_relaxed));
        lock.mutex_of(leader_).lock();
        if (lock.leader_of(shard.load(std::memory_order_relaxed)) == leader_) break;
      }
      pauses_hooks_ = lock.has_several_locks_;
      if (pauses_hooks_) pause_hooks(true);
    }
    ~GroupGuard() {
      lock_.mutex_of(leader_).unlock();
      if (pauses_hooks_) pause_hooks(false);
    }

    ShardIndex leader() const { return leader_; }

   private:
    DeviceLock& lock_;
    ShardIndex leader_ = 0;
    bool pauses_hooks_ = false;
  };

  DeviceLock();

  void lock() { held_ = lock_missing(); }
  void unlock() { unlock(held_); }
  /// Locks the groups that this thread does not hold yet, and returns their leaders' bits.
  unsigned lock_missing();
  void unlock(unsigned leaders);

  ShardIndex leader_of(ShardIndex shard) const { return leaders_[shard].load(std::memory_order_relaxed); }
  FairMutex& mutex_of(ShardIndex leader) { return mutexes_[leader].mutex; }
  /// A bit for each shard of the group, whose lock must be held.
  unsigned members_of(ShardIndex leader) const { return members_[leader]; }
  bool are_joined(ShardIndex one, ShardIndex other) const { return joined_[one] == joined_[other]; }
  /// Notes which thread makes a call on the data path. True when it is time to `split`.
  bool note_caller() {
    const void* const thread = __builtin_thread_pointer();
    return !is_split_ && std::exchange(last_caller_, thread) != thread && ++caller_changes_ >= 16;
  }

  // These need all locks.
  void join(ShardIndex one, ShardIndex other);
  void split();
  bool is_split() const { return is_split_; }
  /// From now on, a thread that holds one group's lock does not hold all of the process's.
  void note_other_locks() { has_several_locks_ = true; }

 private:
  struct alignas(128) Padded {
    FairMutex mutex;
  };

  void regroup();

  std::array<std::atomic<ShardIndex>, attach::shard_count> leaders_{};
  std::array<unsigned, attach::shard_count> members_{};
  bool is_split_ = false;
  bool has_several_locks_ = false;
  /// Each shard's leader once they are split.
  std::array<ShardIndex, attach::shard_count> joined_{};
  const void* last_caller_ = nullptr;
  unsigned caller_changes_ = 0;
  std::array<Padded, attach::shard_count> mutexes_;
  unsigned held_ = 0;
};

/// All locks of all of a process's devices, which are taken in the order in which the devices were attached.
class ProcessLock : Pinned {
 public:
  /// For each device, the bits of the leaders that were locked.
  using Taken = std::array<unsigned, attach::max_ports>;

  void lock();
  void unlock();
  /// Locks the groups that this thread does not hold yet.
  Taken lock_missing();
  void unlock(const Taken& taken);

  /// The lock for the device that is attached after `earlier` others. It needs this lock, which then includes it.
  DeviceLock& lock_of_device(std::size_t earlier);

 private:
  std::array<DeviceLock, attach::max_ports> devices_;
  /// It changes only while the first is locked.
  std::size_t count_ = 1;
};

}  // namespace uroce::verbs
