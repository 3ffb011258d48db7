#include "hand_off_link.hpp"

#include <algorithm>
#include <utility>

#include <uroce/wire/headers.hpp>
#include <uroce/wire/icrc.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce {
namespace {

/// 0 for a frame that has none. The owner's engine checks everything else.
std::uint32_t destination_qp(const wire::Ethernet& ethernet) {
  const std::optional<wire::PossibleBth> found = wire::peek_bth(ethernet);
  return found && found->udp_port == wire::roce_udp_port ? found->bth.dest_qp() : 0;
}

}  // namespace

HandOffRings::HandOffRings(std::size_t lcores) : owners_(lcores) {
  for (std::size_t from = 0; from < lcores; ++from)
    for (std::size_t to = 0; to < lcores; ++to)
      rings_.push_back(from == to ? nullptr : std::make_unique<FrameRing>(ring_frames));
}

std::atomic<HandOffRings::LcoreSet>& HandOffRings::members_of(const MacAddress& group) {
  constexpr std::uint64_t prime = 1021;
  return members_[group.to_integer() % prime];
}

HandOffLink::HandOffLink(std::unique_ptr<Link> queue, std::shared_ptr<HandOffRings> rings, std::size_t lcore)
    : LinkWrapper(std::move(queue)), rings_(std::move(rings)), lcore_(lcore) {
  for (std::size_t from = 0; from < rings_->owners_.lcores(); ++from)
    if (from != lcore_) sources_.push_back({&rings_->ring(from, lcore_)});
}

std::span<const Frame> HandOffLink::receive(Time now) {
  last_receive_ = now;
  for (Source& source : sources_)
    if (source.taken != 0) source.ring->pop(std::exchange(source.taken, 0));
  burst_size_ = 0;
  if (unsorted_.empty()) unsorted_ = inner().receive(now);

  // The rings and the queue each get half of a burst, and whatever the other leaves. The rings are emptied even while
  // the queue is held up, so two lcores never wait for each other.
  collect(unsorted_.empty() ? max_burst : max_burst / 2);
  const bool rings_hold_more = burst_size_ == max_burst / 2;
  sort();
  if (rings_hold_more) collect(max_burst);
  if (++next_source_ >= sources_.size()) next_source_ = 0;
  return {burst_.data(), burst_size_};
}

void HandOffLink::collect(std::size_t burst_size) {
  for (std::size_t i = 0, index = next_source_; i < sources_.size(); ++i) {
    Source& source = sources_[index];
    for (; burst_size_ < burst_size; ++source.taken) {
      HandOffRings::Slot* const slot = source.ring->peek(source.taken);
      if (slot == nullptr) break;
      burst_[burst_size_++] = {slot->data.data(), slot->size};
    }
    if (++index == sources_.size()) index = 0;
  }
}

void HandOffLink::sort() {
  const LcoreSet own = 1U << lcore_;
  for (; !unsorted_.empty() && burst_size_ < max_burst; unsorted_ = unsorted_.subspan(1)) {
    const Frame& frame = unsorted_.front();
    const LcoreSet owners = owners_of(frame.bytes());
    if (owners != own && !hand_off(frame.bytes(), owners & ~own)) return;
    if ((owners & own) != 0) burst_[burst_size_++] = frame;
  }
}

HandOffLink::LcoreSet HandOffLink::owners_of(Bytes frame) const {
  wire::Ethernet ethernet;
  const std::uint32_t qp = wire::parse_ethernet(frame, ethernet) ? destination_qp(ethernet) : 0;
  const LcoreSet all = (1U << rings_->owners_.lcores()) - 1;
  if (qp <= wire::cm_qp) return ethernet.type == wire::ether_type::mac_control ? all : 1U << lcore_;
  if (qp != wire::multicast_qp) return 1U << rings_->owners_.of(qp);
  if (!ethernet.destination.is_multicast()) return all;
  const LcoreSet members = rings_->members_of(ethernet.destination).load(std::memory_order_relaxed);
  return members != 0 ? members : 1U << lcore_;
}

bool HandOffLink::hand_off(Bytes frame, LcoreSet lcores) {
  for (LcoreSet rest = lcores; rest != 0; rest &= rest - 1)
    if (rings_->ring(lcore_, std::countr_zero(rest)).vacant() == nullptr) return false;
  for (LcoreSet rest = lcores; rest != 0; rest &= rest - 1) {
    HandOffRings::FrameRing& ring = rings_->ring(lcore_, std::countr_zero(rest));
    HandOffRings::Slot& slot = *ring.vacant();
    // An oversized frame is truncated, and the owner's engine then drops it for its length.
    slot.size = std::min(frame.size(), slot.data.size());
    std::memcpy(slot.data.data(), frame.data(), slot.size);
    ring.publish();
  }
  ++handed_off_;
  return true;
}

LinkLosses HandOffLink::losses() const {
  LinkLosses losses = LinkWrapper::losses();
  losses.handed_off += handed_off_;
  return losses;
}

void HandOffLink::accept_multicast(const MulticastGroup& group) {
  rings_->members_of(group.mac) |= 1U << lcore_;
  LinkWrapper::accept_multicast(group);
}

}  // namespace uroce
