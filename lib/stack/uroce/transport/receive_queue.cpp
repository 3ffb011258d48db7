#include "receive_queue.hpp"

#include <uroce/transport/environment.hpp>

#include "local_memory.hpp"
#include "qp_attributes.hpp"

namespace uroce::transport {

ReceiveQueue::ReceiveQueue(Environment& environment, memory::DomainId domain, std::uint32_t depth,
                           std::uint32_t max_sges, std::uint32_t id)
    : entries_(check_range("the receive queue's depth", depth, 0, limits::max_queue_depth)),
      max_sges_(check_range("the number of SGEs in a receive", max_sges, 0, limits::max_sges)),
      sges_(entries_.slot_count() * max_sges_),
      domain_(domain),
      id_(id),
      environment_(&environment) {}

PostResult ReceiveQueue::post(const ReceiveRequest& request) {
  const std::span<const Sge> sges = request.local.elements();
  if (entries_.full()) return PostResult::queue_full;
  if (sges.size() > max_sges_) return PostResult::too_many_sges;
  Sge* stored = sges_.data() + entries_.slot_of(entries_.end_index()) * max_sges_;
  for (const Sge& sge : sges) *stored++ = sge;
  const auto capacity = std::min<std::uint64_t>(total_length(sges), wire::max_message_bytes);
  entries_.push() = {request.id, static_cast<std::uint32_t>(capacity), static_cast<std::uint32_t>(sges.size())};
  return PostResult::ok;
}

bool ReceiveQueue::take(TakenReceive& into) {
  if (entries_.empty()) return false;
  into.held = true;
  into.capacity = entries_.front().capacity;
  into.sges.clear();
  for (const Sge& sge : front_sges()) into.sges.push_back(sge);
  into.id = pop();
  return true;
}

std::uint64_t ReceiveQueue::pop() {
  const std::uint64_t id = entries_.front().id;
  entries_.pop();
  if (entries_.size() < limit_) [[unlikely]] {
    limit_ = 0;
    environment_->raise(EventKind::srq_limit_reached, id_);
  }
  return id;
}

void ReceiveQueue::set_limit(std::uint32_t limit) { limit_ = check_range("the SRQ's limit", limit, 0, depth()); }

void ReceiveQueue::resize(std::uint32_t depth) {
  check_range("the SRQ's new depth", depth, std::max({1U, size(), limit_}), limits::max_queue_depth);
  ReceiveQueue resized(*environment_, domain_, depth, max_sges_);
  for (; !entries_.empty(); entries_.pop()) resized.post({entries_.front().id, front_sges()});
  entries_ = std::move(resized.entries_);
  sges_ = std::move(resized.sges_);
}

}  // namespace uroce::transport
