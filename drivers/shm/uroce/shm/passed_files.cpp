#include "passed_files.hpp"

#include <pthread.h>
#include <sys/socket.h>

#include <array>
#include <csignal>
#include <deque>
#include <mutex>

namespace uroce::shm {
namespace {

/// Linux's SCM_MAX_FD.
constexpr std::size_t max_passed_files = 253;

/// Its threads end when there is nothing to close. There are several, so that one that is stuck holds up no other file.
class Closer {
 public:
  void add(FileDescriptor file) {
    const std::lock_guard lock(mutex_);
    waiting_.push_back(std::move(file));
    if (threads_ < max_threads && start_thread()) ++threads_;
  }

 private:
  static constexpr std::size_t max_threads = 16;

  bool start_thread() {
    sigset_t all;
    sigfillset(&all);
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setsigmask_np(&attributes, &all);
    const auto run = [](void* closer) -> void* {
      while (static_cast<Closer*>(closer)->take()) continue;
      return nullptr;
    };
    pthread_t thread{};
    const bool started = pthread_create(&thread, &attributes, run, this) == 0;
    pthread_attr_destroy(&attributes);
    return started;
  }

  /// Empty when the thread is to end.
  FileDescriptor take() {
    const std::lock_guard lock(mutex_);
    if (waiting_.empty()) {
      --threads_;
      return {};
    }
    FileDescriptor file = std::move(waiting_.front());
    waiting_.pop_front();
    return file;
  }

  std::mutex mutex_;
  std::deque<FileDescriptor> waiting_;
  std::size_t threads_ = 0;
};

}  // namespace

Received receive_with_files(int socket, MutableBytes into) {
  iovec piece{into.data(), into.size()};
  alignas(cmsghdr) std::array<std::uint8_t, CMSG_SPACE(max_passed_files * sizeof(int))> control;
  msghdr header{};
  header.msg_iov = &piece;
  header.msg_iovlen = 1;
  header.msg_control = control.data();
  header.msg_controllen = control.size();
  Received received{.size = recvmsg(socket, &header, MSG_DONTWAIT | MSG_CMSG_CLOEXEC)};
  if (received.size < 0) return received;
  received.lost_files = (header.msg_flags & MSG_CTRUNC) != 0;
  for (cmsghdr* part = CMSG_FIRSTHDR(&header); part != nullptr; part = CMSG_NXTHDR(&header, part)) {
    if (part->cmsg_level != SOL_SOCKET || part->cmsg_type != SCM_RIGHTS) continue;
    for (std::size_t at = 0; CMSG_LEN(at) < part->cmsg_len; at += sizeof(int))
      received.files.emplace_back(load<int>(CMSG_DATA(part) + at));
  }
  return received;
}

void close_in_background(FileDescriptor file) {
  if (!file) return;
  const linger never_linger{};
  setsockopt(file.get(), SOL_SOCKET, SO_LINGER, &never_linger, sizeof never_linger);
  // Never destroyed, because its threads may outlive main.
  static auto* const closer = new Closer;
  closer->add(std::move(file));
}

}  // namespace uroce::shm
