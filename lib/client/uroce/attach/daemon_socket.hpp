#pragma once

#include <atomic>
#include <mutex>

#include <uroce/attach/protocol.hpp>
#include <uroce/base/no_cancellation.hpp>

namespace uroce::attach {

/// A program's connection to its daemon, on which the threads of several shards may send at once.
class DaemonSocket {
 public:
  explicit DaemonSocket(shm::MessageSocket socket) : socket_(std::move(socket)) {}

  void send(const Message& message, shm::RingFiles ring = {}) {
    const std::scoped_lock lock(mutex_);
    attach::send(socket_, message, std::move(ring));
    has_backlog_ = socket_.waiting() != 0;
  }
  /// Sends what had to wait. False while some still has to.
  bool flush() {
    if (!has_backlog_.load(std::memory_order_relaxed)) [[likely]]
      return true;
    const NoCancellation uninterrupted;
    const std::scoped_lock lock(mutex_);
    return !(has_backlog_ = !socket_.flush());
  }
  /// Only while no other thread can send.
  shm::MessageSocket& unlocked() { return socket_; }

 private:
  std::mutex mutex_;
  shm::MessageSocket socket_;
  std::atomic<bool> has_backlog_ = false;
};

}  // namespace uroce::attach
