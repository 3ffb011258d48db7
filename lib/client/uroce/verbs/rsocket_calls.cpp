// The calls of rsocket.h. A socket never waits by itself, so a call that may block tries, waits and tries again.
#include <fcntl.h>
#include <rdma/rsocket.h>

#include <cstdarg>

#include "call.hpp"
#include "rsocket_service.hpp"
#include "rsocket_stream.hpp"

namespace uroce::verbs::rsockets {
namespace {

std::shared_ptr<Socket> open_socket(int descriptor) {
  std::shared_ptr<Socket> socket = Service::find(descriptor);
  require(socket != nullptr, "the descriptor is no rsocket of this process", EBADF);
  return socket;
}

StreamSocket& as_stream(Socket& socket) {
  auto* stream = dynamic_cast<StreamSocket*>(&socket);
  if (stream == nullptr) refuse(EOPNOTSUPP, "only a stream socket can do that");
  return *stream;
}

auto under_lock(Socket& socket, auto&& work) {
  const NoCancellation uninterrupted;
  const std::scoped_lock lock(socket.mutex);
  require(!socket.is_closed(), "another thread has closed the socket", EBADF);
  return work(socket);
}

/// Returns 0 or -1.
int on_socket(int descriptor, auto&& work, const char* call = __builtin_FUNCTION()) {
  return minus_one_for(catching([&] { under_lock(*open_socket(descriptor), work); }, call));
}

/// Repeats `attempt` while that returns EAGAIN and the call may block. Returns 0 or the error, and sets errno.
int until_done(int descriptor, int flags, Events awaited, auto&& attempt, const char* call) {
  int error = 0;
  const auto repeat = [&] {
    const std::shared_ptr<Socket> socket = open_socket(descriptor);
    bool blocks = false;
    const auto try_once = [&](Socket& open) {
      blocks = (open.status_flags & O_NONBLOCK) == 0 && (flags & MSG_DONTWAIT) == 0;
      return attempt(open);
    };
    do {
      error = under_lock(*socket, try_once);
    } while (error == EAGAIN && blocks && (error = await_events(socket, awaited)) == 0);
  };
  if (const int thrown = catching(repeat, call)) return thrown;
  if (error != 0) errno = error;
  return error;
}

/// As the kernel's calls do, it reports an error only if nothing has moved.
ssize_t count_or_error(const IoCursor& cursor, int error) {
  return cursor.done() != 0 || error == 0 ? static_cast<ssize_t>(cursor.done()) : -1;
}

bool is_plain(const msghdr& message, int flags, const char* call) {
  if ((message.msg_control != nullptr && message.msg_controllen != 0) || (flags & MSG_OOB) != 0)
    return fail_with(ENOTSUP, "rsockets carry no ancillary or urgent data", call) == 0;
  return message.msg_iovlen <= IOV_MAX || fail_with(EINVAL, "there are too many buffers", call) == 0;
}

msghdr message_with(const iovec* pieces, std::size_t count, const void* name = nullptr, socklen_t name_size = 0) {
  msghdr message{};
  message.msg_name = const_cast<void*>(name);
  message.msg_namelen = name_size;
  message.msg_iov = const_cast<iovec*>(pieces);
  message.msg_iovlen = count;
  return message;
}

int show_name(int descriptor, bool of_peer, sockaddr* into, socklen_t* size, const char* call) {
  const auto show = [&](Socket& socket) {
    require(into != nullptr && size != nullptr, "there is no room for the address", EFAULT);
    show_address(socket.name(of_peer), into, *size);
  };
  return on_socket(descriptor, show, call);
}

}  // namespace

extern "C" {

int rsocket(int domain, int type, int protocol) {
  // librspreload.so offers every socket, this library's own among them, and makes a kernel socket of those refused.
  const bool is_stream = type == SOCK_STREAM && (protocol == 0 || protocol == IPPROTO_TCP);
  const bool is_datagram = type == SOCK_DGRAM && (protocol == 0 || protocol == IPPROTO_UDP);
  if ((domain != AF_INET && domain != AF_INET6) || (!is_stream && !is_datagram)) return minus_one_for(errno = ENOTSUP);
  int descriptor = -1;
  guarded([&] {
    Service& service = Service::start();
    descriptor = service.add(is_stream ? StreamSocket::create(service, domain) : make_datagram_socket(service, domain));
  });
  return descriptor;
}

int rbind(int socket, const sockaddr* addr, socklen_t addrlen) {
  return on_socket(socket, [&](Socket& open) { open.bind(checked_address(addr, addrlen)); });
}

int rlisten(int socket, int backlog) {
  return on_socket(socket, [&](Socket& open) { as_stream(open).listen(backlog); });
}

int raccept(int socket, sockaddr* addr, socklen_t* addrlen) {
  int accepted = -1;
  const auto take = [&](Socket& listener) {
    const std::shared_ptr<StreamSocket> connection = as_stream(listener).accept();
    if (!connection) return EAGAIN;
    accepted = Service::start().add(connection);
    return 0;
  };
  if (until_done(socket, 0, POLLIN, take, __func__) == 0 && addr != nullptr && addrlen != nullptr)
    rgetpeername(accepted, addr, addrlen);
  return accepted;
}

int rconnect(int socket, const sockaddr* addr, socklen_t addrlen) {
  bool has_begun = false;
  const auto begin_or_finish = [&](Socket& open) {
    if (std::exchange(has_begun, true)) return open.take_error();
    return open.connect(checked_address(addr, addrlen)) ? EAGAIN : 0;
  };
  const int error = until_done(socket, 0, POLLOUT, begin_or_finish, __func__);
  if (error == EAGAIN) errno = EINPROGRESS;
  return minus_one_for(error);
}

int rshutdown(int socket, int how) {
  return on_socket(socket, [&](Socket& open) {
    require(how == SHUT_RD || how == SHUT_WR || how == SHUT_RDWR, "`how` must be SHUT_RD, SHUT_WR or SHUT_RDWR");
    open.shut_down(how);
  });
}

int rclose(int socket) {
  return minus_one_for(guarded([&] {
    if (close_epoll_set(socket)) return;
    const std::shared_ptr<Socket> open = open_socket(socket);
    Service::start().close(open);
  }));
}

ssize_t rrecvmsg(int socket, msghdr* msg, int flags) {
  if (!is_plain(*msg, flags, __func__)) return -1;
  IoCursor into({msg->msg_iov, msg->msg_iovlen});
  msg->msg_flags = 0;
  const auto take = [&](Socket& open) { return open.receive(into, flags, *msg); };
  return count_or_error(into, until_done(socket, flags, POLLIN, take, __func__));
}

ssize_t rrecvfrom(int socket, void* buf, std::size_t len, int flags, sockaddr* src_addr, socklen_t* addrlen) {
  const iovec piece{buf, len};
  const bool wants_name = src_addr != nullptr && addrlen != nullptr;
  msghdr message = wants_name ? message_with(&piece, 1, src_addr, *addrlen) : message_with(&piece, 1);
  const ssize_t count = rrecvmsg(socket, &message, flags);
  if (wants_name) *addrlen = message.msg_namelen;
  return count;
}

ssize_t rrecv(int socket, void* buf, std::size_t len, int flags) {
  return rrecvfrom(socket, buf, len, flags, nullptr, nullptr);
}

ssize_t rread(int socket, void* buf, std::size_t count) { return rrecv(socket, buf, count, 0); }

ssize_t rreadv(int socket, const iovec* iov, int iovcnt) {
  msghdr message = message_with(iov, iovcnt);
  return rrecvmsg(socket, &message, 0);
}

ssize_t rsendmsg(int socket, const msghdr* msg, int flags) {
  if (!is_plain(*msg, flags, __func__)) return -1;
  IoCursor from({msg->msg_iov, msg->msg_iovlen});
  const auto give = [&](Socket& open) {
    if (msg->msg_name == nullptr) return open.send(from, nullptr);
    const sockaddr_storage to = checked_address(static_cast<const sockaddr*>(msg->msg_name), msg->msg_namelen);
    return open.send(from, &to);
  };
  return count_or_error(from, until_done(socket, flags, POLLOUT, give, __func__));
}

ssize_t rsendto(int socket, const void* buf, std::size_t len, int flags, const sockaddr* dest_addr, socklen_t addrlen) {
  const iovec piece{const_cast<void*>(buf), len};
  const msghdr message = message_with(&piece, 1, dest_addr, addrlen);
  return rsendmsg(socket, &message, flags);
}

ssize_t rsend(int socket, const void* buf, std::size_t len, int flags) {
  return rsendto(socket, buf, len, flags, nullptr, 0);
}

ssize_t rwrite(int socket, const void* buf, std::size_t count) { return rsend(socket, buf, count, 0); }

ssize_t rwritev(int socket, const iovec* iov, int iovcnt) {
  const msghdr message = message_with(iov, iovcnt);
  return rsendmsg(socket, &message, 0);
}

int rgetpeername(int socket, sockaddr* addr, socklen_t* addrlen) {
  return show_name(socket, true, addr, addrlen, __func__);
}

int rgetsockname(int socket, sockaddr* addr, socklen_t* addrlen) {
  return show_name(socket, false, addr, addrlen, __func__);
}

int rsetsockopt(int socket, int level, int optname, const void* optval, socklen_t optlen) {
  return on_socket(socket, [&](Socket& open) {
    require(optval != nullptr, "the option's value is null", EFAULT);
    open.set_option(level, optname, {static_cast<const std::uint8_t*>(optval), optlen});
  });
}

int rgetsockopt(int socket, int level, int optname, void* optval, socklen_t* optlen) {
  return on_socket(socket, [&](Socket& open) {
    require(optval != nullptr && optlen != nullptr, "there is no room for the option's value", EFAULT);
    *optlen = open.get_option(level, optname, {static_cast<std::uint8_t*>(optval), *optlen});
  });
}

int rfcntl(int socket, int cmd, ...) {
  va_list rest;
  va_start(rest, cmd);
  const int wanted = cmd == F_SETFL ? va_arg(rest, int) : 0;
  va_end(rest);
  int answer = 0;
  const int result = on_socket(socket, [&](Socket& open) {
    require(cmd == F_GETFL || cmd == F_SETFL, "rsockets take only F_GETFL and F_SETFL", ENOTSUP);
    if (cmd == F_SETFL)
      open.status_flags = wanted;
    else
      answer = open.status_flags;
  });
  return result != 0 ? result : answer;
}

off_t riomap(int socket, void* buf, std::size_t len, int prot, int /*flags*/, off_t offset) {
  if (offset == -1) offset = reinterpret_cast<off_t>(buf);
  const int result = on_socket(socket, [&](Socket& open) {
    require((prot & ~PROT_WRITE) == 0, "`prot` must be PROT_WRITE or PROT_NONE");
    as_stream(open).map({static_cast<std::uint8_t*>(buf), len}, prot == PROT_WRITE, offset);
  });
  return result != 0 ? result : offset;
}

int riounmap(int socket, void* buf, std::size_t len) {
  return on_socket(socket, [&](Socket& open) { as_stream(open).unmap({static_cast<std::uint8_t*>(buf), len}); });
}

std::size_t riowrite(int socket, const void* buf, std::size_t count, off_t offset, int flags) {
  const iovec piece{const_cast<void*>(buf), count};
  IoCursor from({&piece, 1});
  const auto give = [&](Socket& open) { return as_stream(open).write_mapped(from, offset); };
  return count_or_error(from, until_done(socket, flags, may_post, give, __func__));
}

}  // extern "C"
}  // namespace uroce::verbs::rsockets
