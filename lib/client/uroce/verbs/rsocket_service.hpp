#pragma once

#include <map>
#include <shared_mutex>
#include <unordered_map>

#include <uroce/shm/poller.hpp>

#include "rsocket_socket.hpp"

namespace uroce::verbs {
class DeviceSet;
}  // namespace uroce::verbs

namespace uroce::verbs::rsockets {

/// A process's rsockets, and a thread that does for them what a kernel would while the program makes no call: it makes
/// connections, runs timers and answers UDP. Data does not pass through it. It is never destroyed, and any thread may
/// call it.
class Service : Pinned {
 public:
  /// Starts it on the first call, and again after a fork. Throws std::system_error.
  static Service& start();
  /// Null unless the descriptor is one of this process's rsockets.
  static std::shared_ptr<Socket> find(int descriptor);

  DeviceSet& devices() const;
  /// Its events go to the socket, which must destroy it before it is destroyed itself.
  Owned<rdma_cm_id> new_id(Socket& socket) const;

  /// Returns its descriptor.
  int add(const std::shared_ptr<Socket>& socket);
  /// Waits until the peer has what was sent, and then closes the socket. It takes the socket's lock.
  void close(const std::shared_ptr<Socket>& socket);

  /// Calls `on_timer` once, in place of any later call that was asked for.
  void set_timer(Socket& socket, Duration delay);
  void cancel_timer(const Socket& socket);
  /// Calls `on_udp` while the socket's kernel socket can be read.
  void watch_udp(int udp, const Socket& socket);
  void forget_udp(int udp) { poller_.forget(udp); }

 private:
  Service();

  void run();
  /// False once the daemon has ended.
  bool take_cm_event();
  /// Returns when the next is due.
  Time run_timers();
  void finish_sending();

  Owned<rdma_event_channel> channel_;
  FileDescriptor wake_event_;
  shm::Poller poller_;
  std::shared_mutex sockets_mutex_;
  std::unordered_map<int, std::shared_ptr<Socket>> sockets_;
  std::mutex timers_mutex_;
  std::map<const Socket*, std::pair<Time, std::weak_ptr<Socket>>> timers_;
};

}  // namespace uroce::verbs::rsockets
