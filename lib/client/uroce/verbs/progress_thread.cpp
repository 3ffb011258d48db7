#include "progress_thread.hpp"

#include <sys/syscall.h>

#include <csignal>
#include <thread>

// ThreadSanitizer's, in a program that has it.
extern "C" {
[[gnu::weak]] void AnnotateIgnoreReadsBegin(const char* file, int line);
[[gnu::weak]] void AnnotateIgnoreWritesBegin(const char* file, int line);
}

namespace uroce::verbs {
namespace {

using namespace std::chrono_literals;

constexpr Duration tick = 1ms;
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

}  // namespace

void ProgressThread::start() {
  sigset_t all;
  sigset_t before;
  sigfillset(&all);
  // A fault in registered memory, such as a file that was cut short, should reach the program's handler.
  for (const int fault : {SIGSEGV, SIGBUS}) sigdelset(&all, fault);
  pthread_sigmask(SIG_SETMASK, &all, &before);
  const std::unique_ptr<sigset_t, void (*)(sigset_t*)> restore(
      &before, [](sigset_t* mask) { pthread_sigmask(SIG_SETMASK, mask, nullptr); });
  std::thread([this] { run(); }).detach();
}

void ProgressThread::after(Duration delay, std::function<void()> action) {
  timers_.emplace(Attachment::clock() + delay, std::move(action));
}

/// Returns when the next is due.
Time ProgressThread::run_timers(Time now) {
  while (!timers_.empty() && timers_.begin()->first <= now) timers_.extract(timers_.begin()).mapped()();
  return timers_.empty() ? never : timers_.begin()->first;
}

Time ProgressThread::step(Time now) {
  Time due = attachment_.poll(now);
  if (!timers_.empty()) [[unlikely]]
    due = std::min(due, run_timers(now));
  client_.deliver();
  const Counters& counters = attachment_.device().counters();
  if (const std::uint64_t moved = counters.rx_packets + counters.tx_packets;
      std::exchange(frames_moved_, moved) != moved)
    active_at_ = now;
  return due;
}

void ProgressThread::push() {
  const Time now = Attachment::clock();
  Time due = step(now);
  for (int polls = 1; polls < 16 && due <= now && active_at_ == now; ++polls) due = step(now);
  wake_thread_if_needed(due);
}

void ProgressThread::wake_thread_if_needed(Time due) {
  polled_at_ = attachment_.device().now();
  if (due >= wakes_at_ || (is_ticking_ && waits_ == 0)) [[likely]]
    return;
  wakes_at_ = {};
  attachment_.wake();
}

void ProgressThread::begin_wait() {
  ++waits_;
  const Time due = step(Attachment::clock());
  wake_thread_if_needed(attachment_.ask_to_be_woken(shm::Wake::for_any) ? due : Time{});
}

void ProgressThread::run() {
  pthread_setname_np(pthread_self(), "uroce-progress");
  ask_for_short_slice();
  // This thread does a NIC's job. A race detector does not see a NIC's DMA, so it should ignore this thread too.
  if (AnnotateIgnoreReadsBegin != nullptr && AnnotateIgnoreWritesBegin != nullptr) {
    AnnotateIgnoreReadsBegin(__FILE_NAME__, __LINE__);
    AnnotateIgnoreWritesBegin(__FILE_NAME__, __LINE__);
  }
  for (Duration timeout{};;) {
    const bool was_woken = attachment_.sleep(timeout);
    std::unique_lock lock(mutex_, std::try_to_lock);
    const bool program_was_inside = !lock;
    if (program_was_inside && !was_woken && is_ticking_ && timeout == tick) continue;
    if (program_was_inside) lock.lock();
    timeout = poll_for_idle_program(was_woken, program_was_inside);
  }
}

/// Returns how long to sleep.
Duration ProgressThread::poll_for_idle_program(bool was_woken, bool program_was_inside) {
  if (was_woken) attachment_.attend();
  const Time started = Attachment::clock();
  Time now = started;
  Time due = step(now);
  const bool was_needed = active_at_ == now && !program_was_inside;
  needless_wakes_ = was_needed ? 0 : std::min(needless_wakes_, most_needless_wakes - 1) + (was_woken ? 1 : 0);

  is_ticking_ = now - polled_at_ < tick;
  const Duration spin = is_ticking_ ? 0us : longest_spin;
  while ((due <= now || now - active_at_ < spin) && !mutex_.is_wanted() && now - started < tick)
    due = step(now = Attachment::clock());

  shm::Wake wish = shm::Wake::for_any;
  if (is_ticking_ && waits_ == 0) {
    wish = needless_wakes_ < most_needless_wakes ? shm::Wake::for_one_sided : shm::Wake::for_none;
    due = due <= now && !mutex_.is_wanted() ? now : now + tick;
  }
  if (!attachment_.ask_to_be_woken(wish) && wish != shm::Wake::for_none) due = now;
  wakes_at_ = due;
  return std::max(due, now) - now;
}

}  // namespace uroce::verbs
