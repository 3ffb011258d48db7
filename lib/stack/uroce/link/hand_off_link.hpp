#pragma once

#include <array>
#include <atomic>
#include <vector>

#include <uroce/base/ring.hpp>
#include <uroce/link/link.hpp>
#include <uroce/link/qp_owners.hpp>

namespace uroce {

/// What the hand-off links of one port share: a ring from each lcore to each other.
class HandOffRings : Pinned {
 public:
  static constexpr std::size_t ring_frames = 128;

  explicit HandOffRings(std::size_t lcores);

 private:
  friend class HandOffLink;

  struct alignas(64) Slot {
    /// Leaves the memory untouched, so that a ring that is never used costs none.
    Slot() {}  // NOLINT(modernize-use-equals-default)

    std::uint32_t size;
    std::array<std::uint8_t, max_frame_bytes> data;
  };
  using FrameRing = CrossThreadRing<Slot>;
  /// A bit for each lcore.
  using LcoreSet = std::uint32_t;

  FrameRing& ring(std::size_t from, std::size_t to) { return *rings_[from * owners_.lcores() + to]; }
  /// The lcores that have joined this group, or one that hashes alike.
  std::atomic<LcoreSet>& members_of(const MacAddress& group);

  QpOwners owners_;
  std::vector<std::unique_ptr<FrameRing>> rings_;
  std::array<std::atomic<LcoreSet>, 1024> members_{};
};

/// One lcore's queue of a port that has several. It passes each frame that arrives for another lcore's QP to that
/// lcore, so that nothing depends on how the device steers. While a ring is full it takes no more from its queue.
///
/// Frames for a multicast group reach every lcore that has joined. Those for the control plane stay where they arrive.
class HandOffLink : public LinkWrapper {
 public:
  HandOffLink(std::unique_ptr<Link> queue, std::shared_ptr<HandOffRings> rings, std::size_t lcore);

  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override { return inner().reserve(now); }
  void send(std::size_t count, Time now) override { inner().send(count, now); }
  ZeroCopyList* zero_copy_list() override { return inner().zero_copy_list(); }

  Time deadline() const override { return unsorted_.empty() ? LinkWrapper::deadline() : last_receive_; }
  /// Nothing announces a frame from another lcore.
  void prepare_to_sleep(SleepPlan& plan) override {
    inner().prepare_to_sleep(plan);
    plan.wake_within(SleepPlan::unannounced);
  }
  LinkLosses losses() const override;
  void accept_multicast(const MulticastGroup& group) override;

  const std::uint64_t& handed_off() const { return handed_off_; }

 private:
  using LcoreSet = HandOffRings::LcoreSet;

  /// A ring towards this lcore.
  struct Source {
    HandOffRings::FrameRing* ring = nullptr;
    /// How many of its frames are in the current burst.
    std::size_t taken = 0;
  };

  void collect(std::size_t burst_size);
  void sort();
  LcoreSet owners_of(Bytes frame) const;
  /// To all of them, or if one has no room, to none.
  bool hand_off(Bytes frame, LcoreSet lcores);

  std::shared_ptr<HandOffRings> rings_;
  std::size_t lcore_;
  std::vector<Source> sources_;
  std::size_t next_source_ = 0;
  /// The rest of the queue's last burst.
  std::span<const Frame> unsorted_;
  std::array<Frame, max_burst> burst_{};
  std::size_t burst_size_ = 0;
  Time last_receive_{};
  std::uint64_t handed_off_ = 0;
};

}  // namespace uroce
