#include "fair_mutex.hpp"

#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cerrno>

namespace uroce::verbs {

bool FairMutex::spin_for(int tries) {
  for (; tries > 0; --tries)
    if (!is_held() && held_.exchange(1, std::memory_order_acquire) == 0) return true;
  return false;
}

void FairMutex::wait_in_line() {
  // A holder that is running lets go within a poll, which is much sooner than a sleep would end.
  constexpr int tries = 4000;
  // `unlock` has no fence, so it may miss a sleeper that has only just said so. The second spin outlasts that, and the
  // timeout makes sure.
  constexpr timespec timeout{0, 1'000'000};
  const int error = errno;
  ++waiting_;
  const std::lock_guard next_in_line(turnstile_);
  while (!spin_for(tries)) {
    has_sleeper_ = true;
    if (spin_for(tries)) break;
    syscall(SYS_futex, &held_, FUTEX_WAIT_PRIVATE, 1, &timeout, nullptr, 0);
  }
  has_sleeper_.store(false, std::memory_order_relaxed);
  --waiting_;
  errno = error;
}

void FairMutex::wake_sleeper() { syscall(SYS_futex, &held_, FUTEX_WAKE_PRIVATE, 1, nullptr, nullptr, 0); }

}  // namespace uroce::verbs
