#pragma once

#include <csignal>
#include <initializer_list>

#include <uroce/base/pinned.hpp>

namespace uroce {

/// Blocks this thread's signals while it lives. A thread that is started meanwhile keeps them blocked.
class BlockedSignals : Pinned {
 public:
  explicit BlockedSignals(std::initializer_list<int> exceptions = {}) {
    sigset_t blocked;
    sigfillset(&blocked);
    for (const int number : exceptions) sigdelset(&blocked, number);
    pthread_sigmask(SIG_SETMASK, &blocked, &before_);
  }
  ~BlockedSignals() { pthread_sigmask(SIG_SETMASK, &before_, nullptr); }

 private:
  sigset_t before_{};
};

}  // namespace uroce
