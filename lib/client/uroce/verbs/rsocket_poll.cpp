// Waiting for rsockets and other descriptors together.
#include <rdma/rsocket.h>
#include <sys/eventfd.h>

#include <csignal>

#include "call.hpp"
#include "rsocket_service.hpp"

namespace uroce::verbs::rsockets {
namespace {

/// A sleep costs two more wake-ups than a poll, so a wait polls for this long first.
constexpr Duration spin_before_sleep = std::chrono::microseconds(50);
constexpr Events always_reported = POLLERR | POLLHUP | POLLNVAL;

struct Watched {
  std::shared_ptr<Socket> socket;
  Events wanted = 0;
  Events found = 0;
};

int count_ready(std::span<Watched> sockets) {
  const NoCancellation uninterrupted;
  int count = 0;
  for (Watched& each : sockets) {
    const std::scoped_lock lock(each.socket->mutex);
    each.found = each.socket->poll() & (each.wanted | always_reported);
    count += each.found != 0 ? 1 : 0;
  }
  return count;
}

/// While it lasts, the sockets' descriptors or this thread's eventfd announce their news. The eventfd is for the news
/// that another thread finds first.
class Waking : Pinned {
 public:
  explicit Waking(std::span<Watched> sockets) : sockets_(sockets) {
    if (!wake_event) wake_event = FileDescriptor(eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK));
    if (!wake_event) throw_errno("cannot create an eventfd");
    tell_each(&Socket::start_waking);
  }
  ~Waking() {
    const NoCancellation uninterrupted;
    const int error = errno;
    tell_each(&Socket::stop_waking);
    eventfd_t count = 0;
    eventfd_read(wake_event.get(), &count);
    errno = error;
  }

  void add_descriptors(std::vector<pollfd>& entries) const {
    entries.push_back({wake_event.get(), POLLIN, 0});
    for (const Watched& each : sockets_) entries.push_back({each.socket->descriptor(), POLLIN, 0});
  }

  /// A forked child must not share its parent's.
  static void forget_after_fork() { wake_event = {}; }

 private:
  void tell_each(void (Socket::*call)(int)) const {
    for (const Watched& each : sockets_) {
      const std::scoped_lock lock(each.socket->mutex);
      (*each.socket.*call)(wake_event.get());
    }
  }

  static inline thread_local FileDescriptor wake_event;  // NOLINT(readability-identifier-naming)
  std::span<Watched> sockets_;
};

/// Not `poll`, which librspreload.so would pass back to `rpoll`.
int poll_kernel(std::span<pollfd> entries, Duration timeout) {
  const timespec limit{timeout / std::chrono::seconds(1), (timeout % std::chrono::seconds(1)).count()};
  return ppoll(entries.data(), entries.size(), timeout < Duration::zero() ? nullptr : &limit, nullptr);
}

/// Returns how many of both kinds are ready, or -1 with errno set.
int wait_for_any(std::span<Watched> sockets, std::span<pollfd> others, Duration timeout) {
  const Time started = Attachment::clock();
  const bool has_limit = timeout >= Duration::zero();
  for (;;) {
    const int others_ready = others.empty() ? 0 : poll_kernel(others, {});
    if (others_ready < 0) return -1;
    const int ready = others_ready + count_ready(sockets);
    const Duration waited = Attachment::clock() - started;
    if (ready != 0 || (has_limit && waited >= timeout)) return ready;
    if (waited < spin_before_sleep) continue;

    [[maybe_unused]] static const int registered = pthread_atfork(nullptr, nullptr, Waking::forget_after_fork);
    const Waking waking(sockets);
    std::vector<pollfd> all(others.begin(), others.end());
    waking.add_descriptors(all);
    if (count_ready(sockets) == 0 && poll_kernel(all, has_limit ? timeout - waited : timeout) < 0) return -1;
  }
}

/// `ppoll` does not say which signal came, so a call restarts only if every handler asks for that.
bool restarts_after_signals() {
  for (int number = 1; number < NSIG; ++number) {
    struct sigaction action{};
    const bool is_fault = number == SIGSEGV || number == SIGBUS || number == SIGFPE || number == SIGILL;
    if (!is_fault && sigaction(number, nullptr, &action) == 0 && action.sa_handler != SIG_DFL &&
        action.sa_handler != SIG_IGN && (action.sa_flags & SA_RESTART) == 0)
      return false;
  }
  return true;
}

/// For the read, write and exception sets.
constexpr std::array<short, 3> asked_by_select{POLLIN, POLLOUT, POLLPRI};
constexpr std::array<short, 3> shown_by_select{POLLIN | POLLHUP | POLLERR, POLLOUT | POLLERR, POLLPRI};

int select_sockets(int count, const std::array<fd_set*, 3>& sets, Duration timeout) {
  std::vector<pollfd> entries;
  for (int descriptor = 0; descriptor < count; ++descriptor) {
    short events = 0;
    for (std::size_t set = 0; set < sets.size(); ++set)
      if (sets[set] != nullptr && FD_ISSET(descriptor, sets[set])) events |= asked_by_select[set];
    if (events != 0) entries.push_back({descriptor, events, 0});
  }
  if (poll_sockets(entries, timeout) < 0) return -1;
  int ready = 0;
  for (const pollfd& entry : entries) {
    require((entry.revents & POLLNVAL) == 0, "a descriptor is not open", EBADF);
    for (std::size_t set = 0; set < sets.size(); ++set) {
      if ((entry.events & asked_by_select[set]) == 0) continue;
      if ((entry.revents & shown_by_select[set]) != 0)
        ++ready;
      else
        FD_CLR(entry.fd, sets[set]);
    }
  }
  return ready;
}

}  // namespace

int poll_sockets(std::span<pollfd> entries, Duration timeout) {
  std::vector<Watched> sockets;
  std::vector<pollfd> others;
  for (pollfd& entry : entries) {
    std::shared_ptr<Socket> socket = Service::find(entry.fd);
    entry.revents = socket ? POLLIN : 0;  // marks its kind, until the answer is known
    if (socket)
      sockets.push_back({std::move(socket), static_cast<std::uint16_t>(entry.events)});
    else
      others.push_back(entry);
  }
  if (sockets.empty()) return poll_kernel(entries, timeout);
  const int ready = wait_for_any(sockets, others, timeout);
  auto socket = sockets.begin();
  auto other = others.begin();
  for (pollfd& entry : entries)
    entry.revents = static_cast<short>(entry.revents != 0 ? (socket++)->found : (other++)->revents);
  return ready;
}

int await_events(const std::shared_ptr<Socket>& socket, Events wanted, Duration timeout) {
  Watched watched{socket, wanted};
  for (;;) {
    const int ready = wait_for_any({&watched, 1}, {}, timeout);
    if (ready >= 0) return ready > 0 ? 0 : ETIMEDOUT;
    if (const int error = errno; error != EINTR || !restarts_after_signals()) return error;
  }
}

extern "C" {

int rpoll(pollfd* fds, nfds_t nfds, int timeout) {
  int ready = -1;
  catching([&] { ready = poll_sockets({fds, nfds}, std::chrono::milliseconds(timeout)); }, __func__);
  return ready;
}

int rselect(int nfds, fd_set* readfds, fd_set* writefds, fd_set* exceptfds, timeval* timeout) {
  int ready = -1;
  const auto select_and_count = [&] {
    require(nfds >= 0 && nfds <= FD_SETSIZE, "nfds must be from 0 to FD_SETSIZE");
    require(timeout == nullptr || (timeout->tv_sec >= 0 && timeout->tv_usec >= 0), "the timeout is negative");
    Duration limit(-1);
    if (timeout != nullptr && timeout->tv_sec < INT32_MAX)
      limit = std::chrono::seconds(timeout->tv_sec) + std::chrono::microseconds(timeout->tv_usec);
    ready = select_sockets(nfds, {readfds, writefds, exceptfds}, limit);
  };
  catching(select_and_count, __func__);
  return ready;
}

}  // extern "C"
}  // namespace uroce::verbs::rsockets
