#pragma once

#include <sys/epoll.h>

#include <array>
#include <span>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/time.hpp>

namespace uroce::shm {

/// Waits for sockets and doorbells.
class Poller {
 public:
  Poller();

  /// `ready` gives `tag` while the descriptor can be read. False if it cannot be watched.
  bool watch(int descriptor, std::uint64_t tag);
  /// The same, but only once. Call it again for the next time.
  bool watch_once(int descriptor, std::uint64_t tag);
  /// Needed before closing a descriptor, because another process may hold a copy.
  void forget(int descriptor);

  /// Valid until the next call.
  std::span<const epoll_event> ready();
  /// True when something is ready, and false after `timeout`. Any thread may call it.
  bool wait(Duration timeout) const;
  /// Readable while something is ready.
  int descriptor() const { return set_.get(); }
  /// For a forked child, whose changes would otherwise reach its parent's set.
  void abandon() { set_ = {}; }

 private:
  FileDescriptor set_;
  std::array<epoll_event, 64> events_{};
};

}  // namespace uroce::shm
