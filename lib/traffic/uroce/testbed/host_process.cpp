#include "host_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>

namespace uroce::testbed {
namespace {

/// The host's descriptor for its socket.
constexpr int parent_socket = STDERR_FILENO + 1;

int run_host(const std::function<void(ControlConnection&)>& be_host) {
  fcntl(parent_socket, F_SETFD, FD_CLOEXEC);
  SocketConnection connection{FileDescriptor(parent_socket)};
  try {
    be_host(connection);
  } catch (const std::invalid_argument& error) {
    connection.send({Message::Kind::refused, error.what()});
  } catch (const std::exception& error) {
    connection.send({Message::Kind::failed, error.what()});
  }
  drain(connection);
  return 0;
}

}  // namespace

HostProcess::HostProcess(const std::function<void(ControlConnection&)>& be_host) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) throw_errno("cannot start a host; raise `ulimit -n`");
  watched_ = std::make_unique<HeartbeatConnection>(socket_.emplace(FileDescriptor(ends[0])));
  const FileDescriptor childs(ends[1]);
  // The child closes its copies of the parent's sockets, which would hide the parent's death from its peers.
  process_.emplace([&] { return run_host(be_host); }, ChildOptions{.parent_death_signal = SIGKILL,
                                                                   .descriptors = {{parent_socket, childs.get()}},
                                                                   .closes_other_descriptors = true});
}

HostProcess::~HostProcess() {
  socket_.reset();
  if (process_) process_->stop(std::chrono::seconds(2));
}

void HostProcess::send(const Message& message) {
  if (message.kind == Message::Kind::start) watched_->timeout = HeartbeatConnection::usual_timeout;
  watched_->send(message);
}

std::optional<Message> HostProcess::receive() {
  std::optional<Message> message = watched_->receive();
  if (!message || message->kind != Message::Kind::lost || !process_) return message;
  if (const int status = process_->stop(std::chrono::milliseconds(200)); WIFSIGNALED(status))
    message->body += fmt::format(" ({})", strsignal(WTERMSIG(status)));
  return message;
}

}  // namespace uroce::testbed
