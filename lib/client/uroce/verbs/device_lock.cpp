#include "device_lock.hpp"

#include <numeric>

namespace uroce::verbs {

DeviceLock::DeviceLock() {
  std::iota(joined_.begin(), joined_.end(), 0);
  members_[0] = (1U << attach::shard_count) - 1;
}

unsigned DeviceLock::lock_missing() {
  unsigned taken = 0;
  // Shard 0 always leads a group, and once its lock is held no group can change.
  for (ShardIndex shard = 0; shard == 0 || (is_split_ && shard < attach::shard_count); ++shard) {
    if (leader_of(shard) != shard || mutex_of(shard).is_held_by_this_thread()) continue;
    mutex_of(shard).lock();
    taken |= 1U << shard;
  }
  return taken;
}

void DeviceLock::unlock(unsigned leaders) {
  // Shard 0's goes last, because until then `held_` is this thread's.
  for_each_shard_in(leaders & ~1U, [this](ShardIndex leader) { mutex_of(leader).unlock(); });
  if ((leaders & 1) != 0) mutex_of(0).unlock();
}

void DeviceLock::join(ShardIndex one, ShardIndex other) {
  const ShardIndex lower = std::min(joined_.at(one), joined_.at(other));
  const ShardIndex higher = std::max(joined_[one], joined_[other]);
  std::ranges::replace(joined_, higher, lower);
  if (is_split_) regroup();
}

void DeviceLock::split() {
  is_split_ = has_several_locks_ = true;
  regroup();
}

void DeviceLock::regroup() {
  members_ = {};
  for (ShardIndex shard = 0; shard < attach::shard_count; ++shard) {
    const ShardIndex leader = joined_[shard];
    if (!mutex_of(leader).is_held_by_this_thread()) {
      mutex_of(leader).lock();
      held_ |= 1U << leader;
    }
    members_[leader] |= 1U << shard;
    leaders_[shard].store(leader, std::memory_order_relaxed);
  }
}

void ProcessLock::lock() {
  devices_[0].lock();
  for (std::size_t index = 1; index < count_; ++index) devices_[index].lock();
}

void ProcessLock::unlock() {
  for (std::size_t index = count_; index-- > 0;) devices_[index].unlock();
}

ProcessLock::Taken ProcessLock::lock_missing() {
  Taken taken{devices_[0].lock_missing()};
  for (std::size_t index = 1; index < count_; ++index) taken[index] = devices_[index].lock_missing();
  return taken;
}

void ProcessLock::unlock(const Taken& taken) {
  for (std::size_t index = count_; index-- > 0;) devices_[index].unlock(taken[index]);
}

DeviceLock& ProcessLock::lock_of_device(std::size_t earlier) {
  if (earlier == count_) {
    devices_.at(count_).lock();
    for (DeviceLock& device : std::span(devices_).first(++count_)) device.note_other_locks();
  }
  return devices_[earlier];
}

}  // namespace uroce::verbs
