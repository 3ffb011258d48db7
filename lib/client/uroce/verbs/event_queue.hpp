#pragma once

#include <sys/socket.h>

#include <array>
#include <deque>
#include <mutex>
#include <optional>

#include <uroce/base/file_descriptor.hpp>

namespace uroce::verbs {

/// Events behind a descriptor that is readable while there are any. It has a lock of its own.
template <typename T>
class EventQueue {
 public:
  EventQueue() {
    std::array<int, 2> ends{};
    if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a channel");
    reader_ = FileDescriptor(ends[0]);
    writer_ = FileDescriptor(ends[1]);
  }

  int descriptor() const { return reader_.get(); }
  /// A byte written here leaves the descriptor readable for good.
  int writer() const { return writer_.get(); }
  bool empty() const {
    const std::scoped_lock lock(mutex_);
    return events_.empty();
  }

  void push(T event) {
    const std::scoped_lock lock(mutex_);
    events_.push_back(std::move(event));
    if (events_.size() == 1) send(writer_.get(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
  }

  std::optional<T> pop() {
    return pop([](const T&) {});
  }
  /// Calls `on_pop(event)` under the lock, so that `extract_if` either finds the event or follows that call.
  std::optional<T> pop(auto&& on_pop) {
    const std::scoped_lock lock(mutex_);
    if (events_.empty()) return std::nullopt;
    on_pop(events_.front());
    T oldest = std::move(events_.front());
    events_.pop_front();
    lower_if_empty();
    return oldest;
  }

  /// Removes the chosen events, and returns them.
  std::deque<T> extract_if(auto&& is_chosen) {
    const std::scoped_lock lock(mutex_);
    std::deque<T> chosen;
    for (T& event : std::exchange(events_, {})) (is_chosen(event) ? chosen : events_).push_back(std::move(event));
    if (!chosen.empty()) lower_if_empty();
    return chosen;
  }

  void close() {
    const std::scoped_lock lock(mutex_);
    events_.clear();
    reader_ = {};
    writer_ = {};
  }

 private:
  void lower_if_empty() {
    char level = 0;
    if (events_.empty()) recv(reader_.get(), &level, 1, MSG_DONTWAIT);
  }

  mutable std::mutex mutex_;
  std::deque<T> events_;
  FileDescriptor reader_;
  FileDescriptor writer_;
};

/// Waits as a read of the kernel's descriptor would: O_NONBLOCK, signals and cancellation all apply, and a thread whose
/// channel another destroys goes on waiting. False with errno set.
inline bool wait_for_event(int descriptor) {
  char level = 0;
  const ssize_t count = descriptor < 0 ? 0 : recv(descriptor, &level, 1, MSG_PEEK);
  return count == 0 ? pause() == 0 : count > 0;
}

}  // namespace uroce::verbs
