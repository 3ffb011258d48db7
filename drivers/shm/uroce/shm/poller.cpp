#include "poller.hpp"

#include <poll.h>

#include <algorithm>

namespace uroce::shm {

Poller::Poller() : set_(epoll_create1(EPOLL_CLOEXEC)) {
  if (!set_) throw_errno("cannot make an epoll set");
}

bool Poller::watch(int descriptor, std::uint64_t tag) {
  epoll_event event{.events = EPOLLIN, .data = {.u64 = tag}};
  return epoll_ctl(set_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

bool Poller::watch_once(int descriptor, std::uint64_t tag) {
  epoll_event event{.events = EPOLLIN | EPOLLONESHOT, .data = {.u64 = tag}};
  return epoll_ctl(set_.get(), EPOLL_CTL_MOD, descriptor, &event) == 0 ||
         epoll_ctl(set_.get(), EPOLL_CTL_ADD, descriptor, &event) == 0;
}

void Poller::forget(int descriptor) { epoll_ctl(set_.get(), EPOLL_CTL_DEL, descriptor, nullptr); }

std::span<const epoll_event> Poller::ready() {
  return std::span(events_).first(std::max(0, epoll_wait(set_.get(), events_.data(), events_.size(), 0)));
}

bool Poller::wait(Duration timeout) const {
  const auto [seconds, nanoseconds] = std::div(std::max(timeout, Duration{}).count(), std::int64_t{1'000'000'000});
  const timespec limit{seconds, nanoseconds};
  pollfd readable{set_.get(), POLLIN, 0};
  return ppoll(&readable, 1, &limit, nullptr) > 0;
}

}  // namespace uroce::shm
