#include "progress_thread.hpp"

#include <sys/syscall.h>

#include <thread>

#include <uroce/base/blocked_signals.hpp>

// ThreadSanitizer's, in a program that has it.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
}

namespace uroce::verbs {
namespace {

using namespace std::chrono_literals;

/// How often the thread looks whether the program still polls. With more ranks than CPUs, each look takes a CPU from
/// some rank, and a rank's turn comes only seldom.
constexpr Duration usual_tick = 1ms;
constexpr Duration crowded_tick = 16ms;
/// How long the thread of an idle program waits for a further frame before it sleeps.
constexpr Duration longest_spin = 50us;
constexpr unsigned most_needless_wakes = 8;

/// From Linux 6.12, a thread with a short slice may preempt one that spins. It needs no privilege.
void ask_for_short_slice() {
  struct {
    std::uint32_t size, policy;
    std::uint64_t flags;
    std::int32_t nice;
    std::uint32_t priority;
    std::uint64_t runtime_ns, deadline_ns, period_ns;
  } attributes{};
  if (syscall(SYS_sched_getattr, 0, &attributes, sizeof attributes, 0) != 0) return;
  attributes.runtime_ns = 100'000;
  syscall(SYS_sched_setattr, 0, &attributes, 0);
}

/// glibc keeps only a pointer into the middle of a thread's table of TLS blocks, so valgrind calls the table of a
/// thread that outlives `main` possibly lost. This is where that table starts.
const void* start_of_tls_table() {
#if defined(__x86_64__)
  return static_cast<const char* const*>(__builtin_thread_pointer())[1] - 2 * sizeof(void*);
#elif defined(__aarch64__)
  return static_cast<const char* const*>(__builtin_thread_pointer())[0] - 2 * sizeof(void*);
#else
  return nullptr;
#endif
}

Duration tick_for(const YieldPolicy& policy) { return policy.is_crowded() ? crowded_tick : usual_tick; }

}  // namespace

void ProgressThread::start() {
  // A fault in registered memory, such as a file that was cut short, should reach the program's handler.
  const BlockedSignals blocked({SIGSEGV, SIGBUS});
  std::thread([this] { run(); }).detach();
}

bool ProgressThread::was_active_since(Time since) const {
  for (ShardIndex leader = 0; leader < attach::shard_count; ++leader)
    if (lock_.leader_of(leader) == leader && groups_[leader].active_at.load(std::memory_order_relaxed) > since)
      return true;
  return false;
}

void ProgressThread::after(Duration delay, std::function<void()> action) {
  timers_.emplace(Attachment::clock() + delay, std::move(action));
  if (timers_due_.exchange(timers_.begin()->first) != timers_.begin()->first) attachment_.wake();
}

Time ProgressThread::read_clock() {
  const Time now = Attachment::clock();
  for (Group& group : groups_) group.clock.catch_up(now);
  return now;
}

void ProgressThread::look_again() {
  for (Group& group : groups_) group.wakes_at = Time{};
  attachment_.wake();
}

Time ProgressThread::run_shard(ShardIndex index, Group& group, auto&& move) {
  attach::Shard& shard = attachment_.shard(index);
  const Counters& counters = shard.device().counters();
  const std::uint64_t moved = counters.rx_packets + counters.tx_packets;
  const Time due = move(shard);
  client_.deliver(index);
  if (counters.rx_packets + counters.tx_packets != moved) {
    group.active_at.store(group.clock.last(), std::memory_order_relaxed);
    group.yield_policy.on_frames();
  }
  return due;
}

Time ProgressThread::step(ShardIndex leader, Time now) {
  Time due = never;
  for_each_shard_in(members_of(leader), [&](ShardIndex index) {
    if (attachment_.shard(index).needs_polling(now))
      run_shard(index, groups_[leader], [&](attach::Shard& shard) { return shard.poll(now); });
    due = std::min(due, attachment_.shard(index).due());
  });
  return due;
}

void ProgressThread::poll(ShardIndex shard) {
  const ShardIndex leader = lock_.leader_of(shard);
  Group& group = groups_[leader];
  group.called_at.store(group.polled_at = group.clock.now(), std::memory_order_relaxed);
  wake_thread_if_needed(leader, step(leader, group.polled_at));
}

void ProgressThread::transmit(ShardIndex shard) {
  const ShardIndex leader = lock_.leader_of(shard);
  Group& group = groups_[leader];
  const Time now = group.clock.now();
  group.called_at.store(now, std::memory_order_relaxed);
  group.yield_policy.on_progress();
  Time due = run_shard(shard, group, [&](attach::Shard& own) { return own.transmit(now); });
  const auto is_active = [&] { return group.active_at.load(std::memory_order_relaxed) == now; };
  // A long message takes several bursts, and a program that only posts must still hear the ACKs.
  for (int polls = 0; polls < 16 && ((due <= now && is_active()) || now - group.polled_at > 20us); ++polls)
    due = step(leader, group.polled_at = now);
  wake_thread_if_needed(leader, due);
}

void ProgressThread::push() {
  for_each_shard_in(attachment_.shards(), [this](ShardIndex shard) {
    transmit(shard);
    // What was on its way to a QP that has just been reset must be dropped now, and not reach its next connection.
    for (int polls = 0; polls < 16 && attachment_.shard(shard).links().has_frames(); ++polls) poll(shard);
    attachment_.shard(shard).save_counters();
  });
}

/// A program may leave a CQ armed while it polls others, as UCX does. Wakes that it did not need show that.
bool ProgressThread::may_be_asleep(ShardIndex leader) const {
  if (groups_[leader].needless_wakes == most_needless_wakes) return false;
  bool any = false;
  for_each_shard_in(members_of(leader), [&](ShardIndex shard) { any |= waits_[shard].count != 0; });
  return any;
}

void ProgressThread::wake_thread_if_needed(ShardIndex leader, Time due) {
  Group& group = groups_[leader];
  if (due >= group.wakes_at.load(std::memory_order_relaxed) || (group.is_ticking && !may_be_asleep(leader))) [[likely]]
    return;
  group.wakes_at = Time{};
  attachment_.wake();
}

/// A CQ's QPs may be on any shard that is joined to its own.
bool ProgressThread::has_waits_joined_to(ShardIndex shard) const {
  bool any = false;
  for_each_shard_in(members_of(lock_.leader_of(shard)),
                    [&](ShardIndex other) { any |= waits_[other].count != 0 && lock_.are_joined(shard, other); });
  return any;
}

bool ProgressThread::ask_to_be_woken(ShardIndex leader) {
  const Group& group = groups_[leader];
  bool has_frames = false;
  for_each_shard_in(members_of(leader), [&](ShardIndex shard) {
    shm::Wake wake = shm::Wake::for_any;
    if (group.is_ticking && group.needless_wakes == most_needless_wakes)
      wake = shm::Wake::for_none;
    else if (group.is_ticking && !has_waits_joined_to(shard))
      wake = shm::Wake::for_one_sided;
    attach::PeerLinks& links = attachment_.shard(shard).links();
    // For a program that sleeps on events, even a rare missed doorbell would cost too much.
    links.wish(wake, group.is_ticking && (wake == shm::Wake::for_none || !waits_[shard].has_waited));
    has_frames |= wake != shm::Wake::for_none && links.has_frames();
  });
  return !has_frames;
}

void ProgressThread::begin_wait(ShardIndex shard) {
  ++waits_[shard].count;
  waits_[shard].has_waited = true;
  const ShardIndex leader = lock_.leader_of(shard);
  Group& group = groups_[leader];
  group.needless_wakes = 0;
  const Time due = step(leader, group.polled_at = group.clock.now());
  wake_thread_if_needed(leader, ask_to_be_woken(leader) ? due : Time::min());
}

void ProgressThread::run() {
  pthread_setname_np(pthread_self(), "uroce-progress");
  ask_for_short_slice();
  // This thread does a NIC's job. A race detector does not see a NIC's DMA, so it should ignore this thread too.
  if (AnnotateIgnoreReadsBegin != nullptr && AnnotateIgnoreWritesBegin != nullptr) {
    AnnotateIgnoreReadsBegin(__FILE_NAME__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE_NAME__, __LINE__);
  }
  for (Time due{};;) {
    tls_table_ = start_of_tls_table();
    const bool was_woken = attachment_.sleep(due - Attachment::clock());
    // Judged first, because taking a lock would stop the program.
    unsigned polling = 0;
    const Time woken_at = Attachment::clock();
    for (ShardIndex leader = 0; leader < attach::shard_count; ++leader)
      if (is_program_polling(leader, woken_at)) polling |= 1U << leader;
    unsigned rung = 0;
    const auto on_doorbell = [&](ShardIndex shard, std::uint16_t link) {
      const DeviceLock::GroupGuard guard(lock_, shard);
      attachment_.shard(shard).links().on_doorbell(link);
      rung |= 1U << guard.leader();
    };
    const bool has_messages = was_woken && attachment_.attend(on_doorbell);
    const Time now = Attachment::clock();
    if (has_messages || now >= timers_due_.load()) run_control_plane(has_messages);
    due = timers_due_;
    for (ShardIndex leader = 0; leader < attach::shard_count; ++leader) {
      if (lock_.leader_of(leader) != leader) continue;
      const bool was_rung = (rung >> leader & 1) != 0;
      if (was_rung || now >= groups_[leader].wakes_at.load()) serve(leader, was_rung, (polling >> leader & 1) != 0);
      due = std::min(due, groups_[leader].wakes_at.load());
    }
  }
}

void ProgressThread::run_control_plane(bool has_messages) {
  const std::lock_guard lock(all_locks_);
  if (has_messages) attachment_.read_messages();
  for (const Time now = Attachment::clock(); !timers_.empty() && timers_.begin()->first <= now;)
    timers_.extract(timers_.begin()).mapped()();
  timers_due_ = timers_.empty() ? never : timers_.begin()->first;
  for_each_shard_in(attachment_.shards(), [this](ShardIndex index) {
    Group& group = group_of(index);
    run_shard(index, group, [&](attach::Shard& shard) { return shard.poll(group.clock.now()); });
    group.wakes_at = Time{};
  });
}

bool ProgressThread::is_program_polling(ShardIndex leader, Time now) {
  const Group& group = groups_[leader];
  const YieldPolicy& policy = group.yield_policy;
  const Duration since_call = now - group.called_at.load(std::memory_order_relaxed);
  // This thread, or another rank, may have taken the program's CPU, so a call that was not so recent can count too.
  return since_call < 3us || (policy.is_spinning() && since_call < (policy.is_crowded() ? crowded_tick : 100us)) ||
         policy.is_yielding() || lock_.mutex_of(leader).is_held();
}

void ProgressThread::serve(ShardIndex leader, bool was_rung, bool program_was_polling) {
  Group& group = groups_[leader];
  Time planned = group.wakes_at;
  if (program_was_polling && !was_rung && group.only_ticks && planned != Time{} &&
      group.wakes_at.compare_exchange_strong(planned, Attachment::clock() + tick_for(group.yield_policy)))
    return;
  const DeviceLock::GroupGuard guard(lock_, leader);
  if (guard.leader() == leader) poll_for_idle_program(leader, was_rung, program_was_polling);
}

void ProgressThread::poll_for_idle_program(ShardIndex leader, bool was_rung, bool program_was_polling) {
  Group& group = groups_[leader];
  const FairMutex& mutex = lock_.mutex_of(leader);
  const Duration tick = tick_for(group.yield_policy);
  const Time started = group.clock.now();
  Time now = started;
  Time due = step(leader, now);
  const bool was_needed = group.active_at.load() == now && !program_was_polling;
  group.needless_wakes = was_needed ? 0 : std::min(group.needless_wakes + (was_rung ? 1 : 0), most_needless_wakes);

  const bool was_ticking = group.is_ticking;
  group.is_ticking = now - group.polled_at < tick || program_was_polling;
  // A spin for one group would keep the others waiting.
  const Duration spin = group.is_ticking || lock_.is_split() ? 0us : longest_spin;
  while ((due <= now || now - group.active_at.load() < spin) && !mutex.is_wanted() && now - started < usual_tick)
    due = step(leader, now = group.clock.now());

  for_each_shard_in(members_of(leader), [this](ShardIndex shard) { attachment_.shard(shard).save_counters(); });

  group.only_ticks = group.is_ticking && !may_be_asleep(leader);
  if (group.only_ticks) due = due <= now && !mutex.is_wanted() ? now : now + tick;
  // One more tick after the last, for a frame whose writer had not seen that the ticks end.
  if (group.is_ticking || was_ticking) due = std::min(due, now + tick);
  if (!ask_to_be_woken(leader)) due = now;
  group.wakes_at = due;
}

}  // namespace uroce::verbs
