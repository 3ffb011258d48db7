#pragma once

#include <memory>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/dpdk/port.hpp>
#include <uroce/link/link.hpp>

namespace uroce::host {

/// Runs a control plane on a Boost.Asio thread. Each lcore reaches it only through rings of its own, and wakes it with
/// at most one system call per poll. The thread inherits its creator's CPUs, so make it before EAL pins that one.
class ControlThread : Pinned {
 public:
  explicit ControlThread(std::size_t lcores);
  ~ControlThread();

  /// Before the first request or frame. With a `clock`, the timers run on that.
  void add_interface(const control::Interface& interface, std::unique_ptr<control::Router> router,
                     SharedClock clock = {});
  /// It gives out the lcore's own QP numbers. Its `poll` rethrows what has ended the thread, if anything has.
  /// One more channel follows the lcores', and owns no QP numbers.
  control::Channel& channel(std::size_t lcore);
  /// An eventfd that says when the lcore's channel has something. Lcore 0's also serves the last channel.
  int wake_event(std::size_t lcore);
  /// Runs a driver's task until the result is released. Releasing it waits for a run that has begun.
  std::shared_ptr<void> start(dpdk::ControlTask task);

 private:
  class Worker;

  std::unique_ptr<Worker> worker_;
};

}  // namespace uroce::host
