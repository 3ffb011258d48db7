#pragma once

#include <condition_variable>

#include "page_watch.hpp"
#include "session.hpp"

namespace uroce::verbs {

struct CmState;

/// A process's devices, one for each port of its daemon, and what they share. The process attaches to a port when it
/// first uses that device. It is never destroyed, because other threads may still be in a call when the program exits.
/// Unless a call says otherwise, it needs `mutex()`.
class DeviceSet : Pinned {
 public:
  /// A new one after a fork or the daemon's end. It takes the lock itself.
  static DeviceSet& current();

  ProcessLock& mutex() { return mutex_; }
  PageWatch& page_watch() { return page_watch_; }
  /// A forked child may not use what its parent made. Needs no lock.
  bool is_inherited() const { return is_inherited_; }
  /// Needs no lock.
  bool has_daemon() const { return !has_lost_daemon_; }
  void require_daemon() const { require(has_daemon(), "the daemon has ended; open the device anew", EIO); }

  // These may ask the daemon, and throw if it does not answer.
  /// How many ports the daemon has now.
  PortIndex count_ports();
  /// For a port that is not attached, as it was when first asked for.
  const attach::Welcome& port(PortIndex index);
  Session& attach(PortIndex index);

  /// Those that are attached. The lock of any one group is enough.
  std::span<Session* const> sessions() const { return std::span(sessions_).first(session_count_); }
  /// Polls until all that is waiting has left, or has to wait.
  void push() const;
  /// Whether a device other than this one has lately moved frames. The lock of any one group is enough.
  bool is_busy_besides(const Session& session, Time now) const;

  /// Releases the mutex until `done()`, which must follow from a notice, the daemon's end, or `announce_change`.
  void wait_until(const std::function<bool()>& done);
  void announce_change() { changed_.notify_all(); }
  /// Needs no lock.
  bool has_waiters() const { return waiters_ != 0; }

  /// When any device has lost the daemon. They all do, so that the next set replaces this one whole.
  void lose_daemon();

  /// Of completion and CM channels, whose waiters must be woken if the daemon ends.
  std::set<int> channel_writers;
  /// The connection manager's side, from its first use.
  std::shared_ptr<CmState> cm;
  std::function<void()> on_daemon_lost = [] {};

 private:
  explicit DeviceSet(DeviceSet* predecessor) : predecessor_(predecessor) {}

  Session* find(PortIndex index) const;
  /// In a forked child.
  void disown();

  ProcessLock mutex_;
  AttachOptions options_ = AttachOptions::from_environment();
  /// In the order in which they were attached.
  std::array<Session*, attach::max_ports> sessions_{};
  std::size_t session_count_ = 0;
  std::array<std::optional<attach::Welcome>, attach::max_ports> descriptions_;
  std::atomic<unsigned> waiters_ = 0;
  std::condition_variable_any changed_;
  PageWatch page_watch_{*this};
  std::atomic<bool> has_lost_daemon_ = false;
  bool is_inherited_ = false;
  DeviceSet* predecessor_;
};

}  // namespace uroce::verbs
