#pragma once

#include <atomic>
#include <memory>
#include <vector>

#include <uroce/api/device.hpp>
#include <uroce/dpdk/runtime.hpp>
#include <uroce/host/idler.hpp>
#include <uroce/link/link.hpp>

namespace uroce {

class Lcore;

namespace host {
/// The lcores of all ports, and which threads poll them.
struct LcoreGroup {
  enum class State : std::uint8_t {
    /// Each lcore is polled by its own thread.
    parallel,
    /// Only the host's thread runs, and it polls all.
    host_thread_only,
    failed,
  };

  std::vector<std::unique_ptr<Lcore>> lcores;
  std::atomic<State> state = State::parallel;
};
}  // namespace host

/// One CPU's share of a port: a queue each way, a device, and the QP numbers that `Host::lcore_of` gives it.
class alignas(64) Lcore : Pinned {
 public:
  struct Setup {
    std::size_t index = 0;
    std::size_t port = 0;
    std::size_t index_in_port = 0;
    unsigned cpu = 0;
    bool busy_poll = false;
    EngineSettings engine{};
    LinkAddresses addresses{};
    std::unique_ptr<Link> link{};
    /// Counts the frames that the link has passed to other lcores, which the device never sees.
    const std::uint64_t* handed_off = nullptr;
    /// An eventfd that the control thread writes to when it has something for this lcore.
    int wake_event = -1;
  };

  Lcore(Setup setup, const host::LcoreGroup& group, const dpdk::Runtime& runtime, Allocator& allocator,
        control::Channel& channel);

  std::size_t index() const { return index_; }
  std::size_t port() const { return port_; }
  std::size_t index_in_port() const { return index_in_port_; }
  unsigned cpu() const { return cpu_; }
  Device& device() { return device_; }
  const Link& link() const { return *link_; }

  /// An idle lcore calls `step` and `done` every 4 ms. After this it may call them only ten times a second, so other
  /// threads should `wake` it when they have something for it.
  void allow_long_sleeps() { idler_.set_longest_sleep(std::chrono::milliseconds(100)); }
  /// Any thread may call it.
  void wake() const { idler_.wake(); }

  /// Polls with `step` (see `Device::poll`) until `done()`, and sleeps while there is nothing to do. Like any blocking
  /// call, it throws std::runtime_error once another lcore's function has thrown.
  void run(auto&& step, auto&& done) {
    while (!done()) poll(step, never);
  }

 private:
  void poll(auto&& step, Time limit) {
    const Time now = link_clock_ ? link_clock_->load() : runtime_.now();
    const Time due = std::min(device_.poll(now, step), limit);
    if (group_.state.load(std::memory_order_relaxed) != host::LcoreGroup::State::parallel) [[unlikely]]
      poll_other_lcores(now, due);
    else
      idler_.after_poll(now, due, activity());
  }

  std::uint64_t activity() const { return device_.counters().rx_packets + device_.counters().tx_packets + handed_off_; }
  void poll_other_lcores(Time now, Time due);

  std::size_t index_;
  std::size_t port_;
  std::size_t index_in_port_;
  unsigned cpu_;
  const host::LcoreGroup& group_;
  const dpdk::Runtime& runtime_;
  std::unique_ptr<Link> link_;
  SharedClock link_clock_ = link_->clock();
  const std::uint64_t& handed_off_;
  Device device_;
  host::Idler idler_;
};

}  // namespace uroce
