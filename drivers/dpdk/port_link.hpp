#pragma once

#include <array>
#include <memory>

#include <uroce/link/link.hpp>

#include "device.hpp"
#include "slot_prefetcher.hpp"

struct rte_mbuf;

namespace uroce::dpdk {

/// The data path of a link over a DPDK device. Each kind of link adds how it learns whether it is up.
class PortLink : public Link {
 public:
  ~PortLink() override;

  MacAddress mac() const final { return mac_; }
  std::uint32_t mtu() const final { return mtu_; }

  std::span<const Frame> receive(Time now) final;
  std::span<Frame> reserve(Time now) final;
  void send(std::size_t count, Time now) final;

  Time deadline() const final;
  bool up() const final { return up_; }
  LinkLosses losses() const override { return {device_->rx_missed(), discarded_}; }

 protected:
  /// A link that has shown no sign of its peer for this long is checked.
  static constexpr Duration quiet_period = std::chrono::milliseconds(25);

  struct Status {
    bool up = false;
    Duration check_again_in = quiet_period;
  };

  /// `ring_frames` is how many frames the device takes from a sender whose peer is dead.
  PortLink(std::unique_ptr<Device> device, std::size_t ring_frames);

  /// Runs between bursts, and only while the link is quiet or down.
  virtual Status check(Time now) = 0;

  Device& device() { return *device_; }
  void identify(const MacAddress& mac, std::uint32_t mtu, bool up);
  void follow_rings(const SlotPrefetcher& receive, const SlotPrefetcher& transmit);

 private:
  using Mbufs = std::array<rte_mbuf*, max_burst>;

  std::size_t take_from_device();
  void free_received_mbufs();
  void run_check(Time now);
  std::size_t transmit(rte_mbuf** mbufs, std::size_t count, Time now);
  void flush_backlog(Time now);
  void replace_sent_mbufs();

  std::unique_ptr<Device> device_;
  std::uint16_t port_;
  bool up_ = false;
  Time next_check_{};
  std::size_t ring_frames_;
  std::size_t sent_since_sign_of_life_ = 0;

  std::size_t received_count_ = 0;
  /// The size of the last burst that was not empty.
  std::size_t usual_burst_ = 0;
  Mbufs received_{};
  std::array<Frame, max_burst> received_frames_{};

  /// This many of the first `reserved_` have been sent, and not yet replaced.
  std::size_t spent_count_ = max_burst;
  Mbufs reserved_{};
  std::array<Frame, max_burst> reserved_frames_{};

  /// What the device did not take.
  std::size_t backlog_count_ = 0;
  Mbufs backlog_{};
  Time last_attempt_{};
  Time last_progress_{};
  std::uint64_t discarded_ = 0;

  SlotPrefetcher receive_slots_;
  SlotPrefetcher transmit_slots_;

  MacAddress mac_{};
  std::uint32_t mtu_ = 0;
};

}  // namespace uroce::dpdk
