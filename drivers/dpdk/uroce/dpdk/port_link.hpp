#pragma once

#include <array>
#include <atomic>
#include <memory>
#include <optional>

#include <uroce/link/backlog_marker.hpp>

#include "shared_port.hpp"
#include "zero_copy_sender.hpp"

struct rte_mbuf;

namespace uroce::dpdk {

/// The data path of one lcore on a DPDK device.
class alignas(64) PortLink final : public Link {
 public:
  PortLink(std::shared_ptr<SharedPort> port, std::size_t lcore);
  ~PortLink() override;

  MacAddress mac() const override { return shared_->mac_; }
  std::uint32_t mtu() const override { return shared_->mtu_; }

  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;

  Time deadline() const override;
  void prepare_to_sleep(SleepPlan& plan) override;
  bool up() const override { return up_.load(std::memory_order_relaxed); }
  /// Lcore 0 reports what the whole device missed.
  LinkLosses losses() const override {
    LinkLosses losses{lcore_ == 0 ? shared_->rx_missed() : 0, discarded_};
    if (lcore_ == 0) shared_->add_pause_counts(losses);
    return losses;
  }
  double bits_per_second() const override { return shared_->bits_per_second(); }
  bool pauses_by_itself() const override { return shared_->pauses_by_itself(); }
  std::uint64_t window_bytes() const override { return shared_->window_bytes() / shared_->lcores(); }
  void accept_multicast(const MulticastGroup& group) override { shared_->accept_multicast(group.mac); }
  std::shared_ptr<void> map_for_dma(Bytes memory) override;
  ZeroCopyList* zero_copy_list() override { return zero_copy_ ? &zero_copy_list_ : nullptr; }

  const SharedPort& shared_port() const { return *shared_; }

  // For the shared port, from lcore 0.
  void set_up(bool up) { up_.store(up, std::memory_order_relaxed); }
  Time quiet_from() const { return next_check_.load(std::memory_order_relaxed); }
  void use_rings(std::span<const SlotPrefetcher> receive, std::span<const SlotPrefetcher> transmit);
  /// From now on, another lcore can wait until this one is between bursts.
  void guard_bursts();

 private:
  using Mbufs = std::array<rte_mbuf*, max_burst>;

  struct ReceiveQueue {
    std::uint16_t number = 0;
    /// The size of the last burst that was not empty.
    std::size_t usual_burst = 0;
    SlotPrefetcher slots;
  };

  [[gnu::always_inline]] std::size_t take_from(ReceiveQueue& queue);
  [[gnu::noinline]] std::size_t take_from_any_queue();
  [[gnu::noinline]] std::size_t take_from_kernel();
  std::size_t burst_limit() const { return ring_marker_ ? ring_marker_->burst_limit() : max_burst; }
  [[gnu::noinline]] std::size_t count_waiting() const;
  void free_received_mbufs();
  void postpone_check(Time until) { next_check_.store(until, std::memory_order_relaxed); }
  void run_check(Time now);
  [[gnu::always_inline]] std::size_t give_to_queue(rte_mbuf** mbufs, std::size_t count);
  [[gnu::noinline]] std::size_t give_to_guarded_queue(rte_mbuf** mbufs, std::size_t count);
  std::size_t transmit(rte_mbuf** mbufs, std::size_t count, Time now);
  void flush_backlog(Time now);
  void discard_backlog();
  void replace_sent_mbufs();

  std::shared_ptr<SharedPort> shared_;
  rte_mempool* pool_;
  std::size_t lcore_;
  std::uint16_t port_;
  std::uint16_t transmit_queue_;
  std::atomic<bool> up_;
  /// Whether this is the only lcore, and its frames all come from one receive queue.
  bool plain_ = false;
  /// Held during bursts, where other lcores may use the queue or check the port.
  std::mutex* transmit_guard_ = nullptr;
  std::mutex* receive_guard_ = nullptr;
  std::atomic<Time> next_check_{};
  std::size_t ring_frames_;
  std::size_t sent_since_sign_of_life_ = 0;

  std::size_t received_count_ = 0;
  Mbufs received_{};
  std::array<Frame, max_burst> received_frames_{};
  /// Only if the driver tells how large and how full its receive ring is, as those of NICs do.
  std::optional<BacklogMarker> ring_marker_;

  /// This many of the first `reserved_` have been sent, and not yet replaced.
  std::size_t spent_count_ = max_burst;
  Mbufs reserved_{};
  std::array<Frame, max_burst> reserved_frames_{};
  SlotPrefetcher transmit_slots_;

  /// What the device did not take.
  std::size_t backlog_count_ = 0;
  Time last_attempt_{};
  Time last_progress_{};
  std::uint64_t discarded_ = 0;
  Mbufs backlog_{};

  std::size_t receive_queue_count_ = 0;
  std::size_t next_receive_queue_ = 0;
  std::array<ReceiveQueue, QpOwners::max_lcores> receive_queues_{};

  CrossThreadRing<rte_mbuf*>* from_kernel_ = lcore_ == 0 ? shared_->copies_from_kernel() : nullptr;

  std::unique_ptr<ZeroCopySender> zero_copy_;
  ZeroCopyList zero_copy_list_{.smallest = min_zero_copy_bytes};
};

}  // namespace uroce::dpdk
