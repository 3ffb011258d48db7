#pragma once

#include <algorithm>
#include <functional>
#include <memory>
#include <optional>
#include <span>

#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>
#include <uroce/wire/frame.hpp>

namespace uroce {

enum class Direction : std::uint8_t { sent, received };

/// Frames that a link lost by itself, or that were not its own.
struct LinkLosses {
  /// Arrived while the receive ring was full.
  std::uint64_t rx_missed = 0;
  /// Could not be sent, because the link was down or stuck.
  std::uint64_t tx_discarded = 0;
  /// Came from an address that is on no allowed subnet. Only a udp link has such a list.
  std::optional<std::uint64_t> rx_not_allowed{};
  /// Not lost: arrived on this lcore's queue, and were passed to the lcore that owns their QP.
  std::uint64_t handed_off = 0;
  /// Not lost either: what a NIC that does PFC itself has counted, if it tells.
  std::optional<std::uint64_t> nic_rx_pause_frames{};
  std::optional<std::uint64_t> nic_tx_pause_frames{};

  /// The links of a port's lcores add up to the port.
  LinkLosses& operator+=(const LinkLosses& other) {
    rx_missed += other.rx_missed;
    tx_discarded += other.tx_discarded;
    handed_off += other.handed_off;
    if (other.rx_not_allowed) rx_not_allowed = rx_not_allowed.value_or(0) + *other.rx_not_allowed;
    if (other.nic_rx_pause_frames) nic_rx_pause_frames = nic_rx_pause_frames.value_or(0) + *other.nic_rx_pause_frames;
    if (other.nic_tx_pause_frames) nic_tx_pause_frames = nic_tx_pause_frames.value_or(0) + *other.nic_tx_pause_frames;
    return *this;
  }
  /// Calls `visit(name, meaning, value)`.
  void for_each(auto&& visit) const {
    visit("rx_missed", "Frames that arrived while the receive ring was full", rx_missed);
    visit("tx_discarded", "Frames not sent because the link was down or stuck", tx_discarded);
    visit("handed_off", "Frames passed to the lcore that owns their QP", handed_off);
    if (rx_not_allowed) visit("rx_not_allowed", "Frames from outside the allowed subnets", *rx_not_allowed);
    if (nic_rx_pause_frames) visit("nic_rx_pause_frames", "Pause frames that the NIC obeyed", *nic_rx_pause_frames);
    if (nic_tx_pause_frames) visit("nic_tx_pause_frames", "Pause frames that the NIC sent", *nic_tx_pause_frames);
  }
};

/// What ends the sleep of a poll loop that has nothing to do.
struct SleepPlan {
  /// The longest sleep for a link that cannot announce a frame, and so the latest that it answers.
  static constexpr Duration unannounced = std::chrono::milliseconds(4);

  void wake_on(int descriptor) { descriptors.at(count++) = descriptor; }
  void wake_within(Duration limit) { longest = std::min(longest, limit); }

  Duration longest = Duration::max();
  /// One of the first `count` becoming readable.
  std::array<int, 8> descriptors{};
  std::size_t count = 0;
};

/// A NIC filters by a group's MAC address, and a socket by its IP address, which is zero for a group that has none.
struct MulticastGroup {
  MulticastGroup() = default;
  // NOLINTBEGIN(google-explicit-constructor)
  MulticastGroup(const MacAddress& of_frames) : mac(of_frames) {}
  MulticastGroup(const IpAddress& of_packets) : mac(of_packets.multicast_mac()), address(of_packets) {}
  // NOLINTEND(google-explicit-constructor)

  MacAddress mac{};
  IpAddress address{};
};

/// The time on a link that keeps its own. Any thread may read it.
using SharedClock = std::shared_ptr<const std::atomic<Time>>;

/// Carries bursts of Ethernet frames for one engine. No call blocks.
class Link : Pinned {
 public:
  static constexpr std::size_t max_burst = 32;
  static_assert(ZeroCopyList{}.list.size() == max_burst && wire::PendingIcrcs::capacity == max_burst);

  virtual ~Link() = default;

  virtual MacAddress mac() const = 0;
  /// The most that follows an Ethernet header.
  virtual std::uint32_t mtu() const = 0;

  /// Frames that have arrived. They stay valid until the next call.
  virtual std::span<const Frame> receive(Time now) = 0;
  /// Empty buffers of `max_frame_bytes` each. None means that the link is full: try again later.
  virtual std::span<Frame> reserve(Time now) = 0;
  /// Sends the first `count` of the buffers last reserved, whose sizes have been set.
  virtual void send(std::size_t count, Time now) = 0;
  /// Whether those buffers follow each other in memory, and may be moved closer together. Short frames then cross to
  /// another core in fewer cache lines. A wrapper does not pass this on.
  virtual bool takes_packed_frames() const { return false; }
  /// Where each call costs much more than a frame: how many full bursts one poll should move in each direction. A
  /// wrapper does not pass this on.
  virtual std::size_t bursts_per_poll() const { return 1; }
  /// For such a link: another `send`, perhaps of no frames, follows the next one at once. The link may send both
  /// together.
  virtual void expect_more() {}

  /// When the link next has something to do that no arriving frame will announce. It does it in `receive`.
  virtual Time deadline() const { return never; }
  /// Adds what will announce the next frame. It holds until the next `receive`.
  virtual void prepare_to_sleep(SleepPlan& plan) { plan.wake_within(SleepPlan::unannounced); }
  /// Null unless the link supplies the time, which its host must then use in place of the real one.
  virtual SharedClock clock() const { return nullptr; }
  /// False while the link knows that nobody is at its other end.
  virtual bool up() const { return true; }
  /// 0 for a link that has no rate of its own.
  virtual double bits_per_second() const { return 0; }
  /// A NIC that sends and obeys PFC frames in hardware.
  virtual bool pauses_by_itself() const { return false; }
  /// Where a receiver that is slow loses frames: how much may be unacknowledged, as `congestion::packet_charge` counts
  /// it, for a receiver like this one to have room. 0 for any other link.
  virtual std::uint64_t window_bytes() const { return 0; }
  virtual LinkLosses losses() const { return {}; }
  /// Opens the link's address filter.
  virtual void accept_multicast(const MulticastGroup& /*group*/) {}
  /// Undoes one call of that, on a link that has room for only a few groups.
  virtual void leave_multicast(const MulticastGroup& /*group*/) {}
  /// For a link on which the kernel says that nothing takes RoCE at an address, and no ICMP frame arrives to say so.
  using OnUnreachable = std::function<void(const IpAddress&)>;
  virtual void observe_unreachable(const OnUnreachable& /*observer*/) {}

  /// Lets the device read this memory until the result is released, which must happen on the link's thread and before
  /// the link ends. Null if it cannot.
  virtual std::shared_ptr<void> map_for_dma(Bytes /*memory*/) { return nullptr; }
  /// Where to list the zero-copy payloads of the next `send`. Null if every payload must be copied into its frame.
  virtual ZeroCopyList* zero_copy_list() { return nullptr; }
};

/// False if the link is full.
inline bool send_copy(Link& link, Bytes frame, Time now) {
  const std::span<Frame> buffers = link.reserve(now);
  if (buffers.empty()) return false;
  copy_payload(buffers.front().data, frame);
  buffers.front().size = frame.size();
  link.send(1, now);
  return true;
}

/// A link that wraps a link, and passes on whatever it does not override, except `zero_copy_list`: a wrapper that
/// passes that on is sent frames without their payload.
class LinkWrapper : public Link {
 public:
  explicit LinkWrapper(std::unique_ptr<Link> inner) : inner_(inner.get()), owned_(std::move(inner)) {}
  /// `inner` must outlive this.
  explicit LinkWrapper(Link& inner) : inner_(&inner) {}

  MacAddress mac() const override { return inner_->mac(); }
  std::uint32_t mtu() const override { return inner_->mtu(); }
  Time deadline() const override { return inner_->deadline(); }
  void prepare_to_sleep(SleepPlan& plan) override { inner_->prepare_to_sleep(plan); }
  SharedClock clock() const override { return inner_->clock(); }
  bool up() const override { return inner_->up(); }
  double bits_per_second() const override { return inner_->bits_per_second(); }
  bool pauses_by_itself() const override { return inner_->pauses_by_itself(); }
  LinkLosses losses() const override { return inner_->losses(); }
  std::uint64_t window_bytes() const override { return inner_->window_bytes(); }
  void accept_multicast(const MulticastGroup& group) override { inner_->accept_multicast(group); }
  void leave_multicast(const MulticastGroup& group) override { inner_->leave_multicast(group); }
  void observe_unreachable(const OnUnreachable& observer) override { inner_->observe_unreachable(observer); }
  std::shared_ptr<void> map_for_dma(Bytes memory) override { return inner_->map_for_dma(memory); }

 protected:
  Link& inner() { return *inner_; }

 private:
  Link* inner_;
  std::unique_ptr<Link> owned_;
};

}  // namespace uroce
