#include "early_packets.hpp"

#include <uroce/wire/selective_ack.hpp>

namespace uroce::transport {

PacketPool::Slot* PacketPool::take(EarlyPackets& holder) {
  holder.hook_.unlink();
  holder.asked_at_ = now_;
  holders_.push_back(holder.hook_);
  // Held packets are safe to drop: none has been acknowledged, so a peer that comes back sends them again.
  while (free_ == nullptr && slots_.size() >= most_ && now_ - holders_.look_ahead().first->asked_at_ >= idle_limit)
    holders_.pop_front().clear();
  if (free_ != nullptr) return std::exchange(free_, free_->next);
  return slots_.size() < most_ ? &slots_.emplace_back() : nullptr;
}

EarlyPackets::Outcome EarlyPackets::hold(const wire::Packet& packet, SequenceRange range, Sequence expected) {
  const auto after = std::ranges::upper_bound(runs_, range.first, {}, &Run::end);
  if (after != runs_.end() && after->first < range.end) return Outcome::duplicate;
  const bool fits = range.end - expected <= wire::reorder_reach && packet.payload.size() <= wire::max_path_mtu;
  PacketPool::Slot* slot = fits ? pool_.take(*this) : nullptr;
  if (slot == nullptr) return Outcome::no_room;

  slot->packet = packet;
  copy_payload(slot->payload.data(), packet.payload);
  slot->packet.payload = {slot->payload.data(), packet.payload.size()};
  slot->packet.covered = slot->packet.ethernet.payload = {};
  slot->span = range.end - range.first;
  slot->next = nullptr;
  size_ += slot->span;

  const bool joins_next = after != runs_.end() && after->first == range.end;
  if (joins_next) slot->next = after->head;
  if (after != runs_.begin() && std::prev(after)->end == range.first) {
    Run& before = *std::prev(after);
    before.tail->next = slot;
    before.tail = joins_next ? after->tail : slot;
    before.end = joins_next ? after->end : range.end;
    if (joins_next) runs_.erase(after);
  } else if (joins_next) {
    after->head = slot;
    after->first = range.first;
  } else {
    const bool is_last = after == runs_.end();
    runs_.insert(after, {range, slot, slot});
    if (is_last) return Outcome::held_after_gap;
  }
  return Outcome::held;
}

const wire::Packet* EarlyPackets::take(Sequence expected) {
  release_taken();
  while (!empty() && runs_.front().first < expected) pool_.give_back(pop_front());
  if (empty() || runs_.front().first != expected) return nullptr;
  taken_ = &pop_front();
  return &taken_->packet;
}

void EarlyPackets::clear() {
  release_taken();
  while (!empty()) pool_.give_back(pop_front());
}

PacketPool::Slot& EarlyPackets::pop_front() {
  Run& run = runs_.front();
  PacketPool::Slot& slot = *std::exchange(run.head, run.head->next);
  run.first += slot.span;
  size_ -= slot.span;
  if (run.first == run.end) runs_.erase(runs_.begin());
  return slot;
}

void EarlyPackets::release_taken() {
  if (taken_ != nullptr) pool_.give_back(*std::exchange(taken_, nullptr));
}

}  // namespace uroce::transport
