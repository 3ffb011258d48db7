#include "host_process.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include <array>
#include <csignal>
#include <cstring>
#include <thread>

namespace uroce::testbed {
namespace {

[[noreturn]] void be_child(pid_t parent, int socket, const std::function<void(Line&)>& be_host) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (getppid() != parent) _exit(1);
  // Copies of the parent's sockets would hide its death from its peers.
  const int own = STDERR_FILENO + 1;
  dup2(socket, own);
  fcntl(own, F_SETFD, FD_CLOEXEC);
  closefrom(own + 1);

  SocketLine line{FileDescriptor(own)};
  try {
    be_host(line);
  } catch (const std::invalid_argument& error) {
    line.send({Message::Kind::refused, error.what()});
  } catch (const std::exception& error) {
    line.send({Message::Kind::failed, error.what()});
  }
  drain(line);
  _exit(0);
}

}  // namespace

HostProcess::HostProcess(const std::function<void(Line&)>& be_host) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM, 0, ends.data()) != 0) throw_errno("cannot start a host; raise `ulimit -n`");
  watched_ = std::make_unique<WatchedLine>(socket_.emplace(FileDescriptor(ends[0])));
  const FileDescriptor childs(ends[1]);
  const pid_t parent = getpid();
  pid_ = fork();
  if (pid_ < 0) throw_errno("cannot start a host's process");
  if (pid_ == 0) be_child(parent, childs.get(), be_host);
}

HostProcess::~HostProcess() {
  socket_.reset();
  if (pid_ != 0) reap(std::chrono::seconds(2));
}

void HostProcess::send(const Message& message) {
  if (message.kind == Message::Kind::start) watched_->patience = WatchedLine::usual_patience;
  watched_->send(message);
}

std::optional<Message> HostProcess::receive() {
  std::optional<Message> message = watched_->receive();
  if (!message || message->kind != Message::Kind::lost) return message;
  if (const int status = reap(std::chrono::milliseconds(200)); WIFSIGNALED(status))
    message->body += fmt::format(" ({})", strsignal(WTERMSIG(status)));
  return message;
}

int HostProcess::reap(Duration patience) {
  const pid_t pid = std::exchange(pid_, 0);
  int status = 0;
  for (const Time end = steady_now() + patience; steady_now() < end;) {
    if (waitpid(pid, &status, WNOHANG) != 0) return status;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  ::kill(pid, SIGKILL);
  waitpid(pid, &status, 0);
  return status;
}

}  // namespace uroce::testbed
