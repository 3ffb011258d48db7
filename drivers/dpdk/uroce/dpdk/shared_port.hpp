#pragma once

#include <array>
#include <memory>
#include <mutex>
#include <vector>

#include <uroce/base/ring.hpp>
#include <uroce/link/link.hpp>
#include <uroce/link/qp_owners.hpp>

#include "device.hpp"
#include "slot_prefetcher.hpp"

struct rte_mbuf;  // NOLINT(readability-identifier-naming)

namespace uroce::dpdk {

class DmaTable;
class PortLink;

/// What the links of all lcores have in common: the device, and how its kind learns whether it is up.
///
/// Each lcore polls every receive queue whose number it has, modulo the lcores. It sends on the transmit queue that has
/// its number, modulo the queues, and takes turns there if they are too few.
class SharedPort : Pinned {
 public:
  /// A port that has shown no sign of its peer for this long is checked.
  static constexpr Duration quiet_period = std::chrono::milliseconds(25);

  struct Traits {
    std::size_t lcores = 1;
    /// How many frames a queue takes from a sender whose peer is dead.
    std::size_t ring_frames = SIZE_MAX;
    /// No lcore of any such port may be in a burst during a check, because they share EAL's interrupt thread.
    bool checks_alone = false;
    /// Frames leave through `transmit`, and not through the device's queue.
    bool transmits_by_itself = false;
  };

  virtual ~SharedPort();

  /// A link for each lcore. The port lasts as long as any of them.
  static std::vector<std::unique_ptr<Link>> make_links(const std::shared_ptr<SharedPort>& port);

 protected:
  struct Status {
    bool up = false;
    Duration check_again_in = quiet_period;
  };

  struct Transmitted {
    /// How many mbufs were taken from the front, and freed.
    std::size_t taken = 0;
    /// How many of those were dropped.
    std::size_t refused = 0;
  };

  /// For each queue of a direction, where its frames lie, if that is known.
  using Rings = std::vector<SlotPrefetcher>;

  /// The device must be configured before the links are made.
  SharedPort(std::unique_ptr<Device> device, const Traits& traits) : device_(std::move(device)), traits_(traits) {}

  /// Runs on lcore 0 between bursts, and only while all lcores are quiet or the port is down.
  virtual Status check(Time now) = 0;
  /// For one lcore at a time.
  virtual Transmitted transmit(std::span<rte_mbuf*> /*mbufs*/) { return {}; }
  virtual std::uint64_t rx_missed() const { return device_->rx_missed(); }
  /// Readable while lcore 0's queue has frames, or -1 if there is none such.
  virtual int receive_descriptor() const { return -1; }
  virtual double bits_per_second() const { return 0; }
  /// For all lcores together.
  virtual std::uint64_t window_bytes() const { return 0; }
  virtual bool pauses_by_itself() const { return false; }
  virtual void add_pause_counts(LinkLosses& /*losses*/) const {}
  /// From any lcore.
  virtual void accept_multicast(const MacAddress& /*group*/) {}
  /// Null unless the device can send from registered memory.
  virtual DmaTable* dma_table() { return nullptr; }
  /// Frames that lcore 0 receives besides those in its queues, or null if there are never any.
  virtual CrossThreadRing<rte_mbuf*>* copies_from_kernel() { return nullptr; }

  Device& device() const { return *device_; }
  std::size_t lcores() const { return traits_.lcores; }
  bool up() const { return up_; }
  void identify(const MacAddress& mac, std::uint32_t mtu, bool up);
  /// Within a check that runs alone: from now on only the first `receive.size()` receive queues are polled.
  void use_rings(const Rings& receive, const Rings& transmit);

 private:
  friend class PortLink;

  struct alignas(64) Guard {
    std::mutex mutex;
  };

  /// Returns when to call it again.
  Time check_if_quiet(Time now);

  std::unique_ptr<Device> device_;
  Traits traits_;
  MacAddress mac_{};
  std::uint32_t mtu_ = 0;
  bool up_ = false;
  /// By lcore. Null once it has ended.
  std::vector<PortLink*> links_;
  /// By transmit queue.
  std::array<Guard, QpOwners::max_lcores> guards_;
};

}  // namespace uroce::dpdk
