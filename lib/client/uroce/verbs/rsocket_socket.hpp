#pragma once

#include <poll.h>
#include <rdma/rdma_cma.h>

#include <chrono>
#include <memory>
#include <mutex>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/time.hpp>

#include "fair_mutex.hpp"
#include "rsocket_protocol.hpp"

namespace uroce::verbs::rsockets {

class Service;

template <typename T>
using Owned = std::unique_ptr<T, int (*)(T*)>;

/// These throw std::system_error, with errno, for a call that has failed.
template <typename T>
Owned<T> owned(T* made, int (*destroy)(T*)) {
  if (made == nullptr) throw_errno("cannot make a socket's queues");
  return {made, destroy};
}
inline void check(int result, const char* what) {
  if (result != 0) throw_errno(what);
}

/// What `poll` has, and two more that the calls wait for.
using Events = std::uint32_t;
inline constexpr Events may_post = 1 << 16;
inline constexpr Events all_sent = 1 << 17;

/// What the program has set with `rsetsockopt`. An accepted socket starts with its listener's.
struct Options {
  StreamSizes sizes{};
  std::uint32_t inline_bytes = 64;
  std::uint32_t reuses_address = 0;
  std::uint32_t only_v6 = 0;
  std::uint32_t keeps_alive = 0;
  std::uint32_t keepalive_seconds = 7200;
  // These only read back: data always leaves at once, none is urgent, and the QP does the retrying.
  std::uint32_t no_delay = 0;
  std::uint32_t urgent_inline = 0;
  std::uint32_t keepalive_count = 1;
  std::uint32_t keepalive_interval = 1;
  std::uint32_t lingers = 1;
};

/// What the service's thread keeps of an event, once it has acknowledged it.
struct CmNews {
  rdma_cm_event_type type{};
  rdma_cm_id* id = nullptr;
  int status = 0;
  std::vector<std::uint8_t> private_data{};
};

/// What stream and datagram sockets share. No call waits for a peer, and each needs `mutex`. Calls that move data
/// return 0 or an errno, such as EAGAIN. The others throw std::system_error.
class Socket : public std::enable_shared_from_this<Socket>, Pinned {
 public:
  Socket(Service& service, int family);
  virtual ~Socket() = default;

  /// That of its completion channel. It needs no lock.
  int descriptor() const { return channel_->fd; }

  virtual void bind(const sockaddr_storage& address) = 0;
  /// Returns whether the connection has yet to be made.
  virtual bool connect(const sockaddr_storage& address) = 0;
  virtual sockaddr_storage name(bool of_peer) = 0;
  virtual int send(IoCursor& from, const sockaddr_storage* to) = 0;
  /// `shown` gets the sender's name if it has room for one, and the flags.
  virtual int receive(IoCursor& into, int flags, msghdr& shown) = 0;
  virtual void shut_down(int how) = 0;
  /// Frees all but the descriptor. Afterwards, only `is_closed` may be called.
  virtual void close();
  bool is_closed() const { return is_closed_; }

  /// Handles the completions that have come, and says what the socket is ready for.
  Events poll();
  /// Until `stop_waking`, either `descriptor()` or this eventfd becomes readable when `poll` may have more to say.
  void start_waking(int wake_event);
  void stop_waking(int wake_event);
  void wake_waiters();

  void set_option(int level, int name, Bytes value);
  /// Returns the value's size.
  socklen_t get_option(int level, int name, MutableBytes value);
  int take_error() { return std::exchange(error_, 0); }

  // The service's thread calls these.
  virtual void on_cm_event(const CmNews& /*news*/) {}
  virtual void on_timer() {}
  virtual void on_udp() {}

  /// Fair, because programs spin on calls that do not block.
  FairMutex mutex;
  /// As for F_SETFL.
  int status_flags = 0;

 protected:
  /// The wr_id of receives has this bit.
  static constexpr std::uint64_t receive_bit = std::uint64_t{1} << 63;

  void create_queues(ibv_context* device, ibv_qp_type type, std::uint32_t sends, std::uint32_t receives);
  Owned<ibv_mr> register_memory(MutableBytes memory, unsigned access) const;

  virtual void on_completion(const ibv_wc& completion) = 0;
  /// After the completions.
  virtual Events readiness() = 0;
  /// A kernel socket that takes the options which are not RDMA's, or -1.
  virtual int kernel_socket() const { return -1; }
  virtual void on_option(int /*level*/, int /*name*/) {}

  Service& service_;
  int family_;
  Options options_;
  /// For SO_ERROR.
  int error_ = 0;
  /// Of its own, so that one socket's peer cannot use the keys of another.
  Owned<ibv_pd> pd_{nullptr, nullptr};
  Owned<ibv_qp> qp_{nullptr, nullptr};

 private:
  Owned<ibv_comp_channel> channel_;
  Owned<ibv_cq> cq_{nullptr, nullptr};
  std::vector<int> waiters_;
  bool is_armed_ = false;
  bool is_closed_ = false;
};

/// Throws std::system_error unless it is a whole IPv4 or IPv6 address.
sockaddr_storage checked_address(const sockaddr* address, socklen_t size);
/// As `getsockname` does: as much as fits, and the whole size.
void show_address(const sockaddr_storage& address, void* into, socklen_t& size);

/// As `poll`, for any mix of rsockets and other descriptors. A negative timeout is none.
int poll_sockets(std::span<pollfd> entries, Duration timeout);
/// Waits until the socket has one of the events, an error or a hang-up. Returns 0 or an errno. It takes the lock.
int await_events(const std::shared_ptr<Socket>& socket, Events wanted, Duration timeout = Duration(-1));

/// False unless the descriptor is from `repoll_create`.
bool close_epoll_set(int descriptor);

std::shared_ptr<Socket> make_datagram_socket(Service& service, int family);

}  // namespace uroce::verbs::rsockets
