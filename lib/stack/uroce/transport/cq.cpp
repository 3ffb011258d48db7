#include "cq.hpp"

#include <utility>

#include <uroce/transport/environment.hpp>

#include "qp_attributes.hpp"

namespace uroce::transport {

Cq::Cq(Environment& environment, std::uint32_t id, std::uint32_t depth)
    : entries_(check_range("the CQ's depth", depth, 1, limits::max_cq_depth)), id_(id), environment_(&environment) {}

void Cq::resize(std::uint32_t depth) {
  Ring<Completion> resized(
      check_range("the CQ's new depth", depth, std::max<std::size_t>(1, entries_.size()), limits::max_cq_depth));
  notified_end_ -= std::min(notified_end_, entries_.begin_index());
  std::vector<Time> timestamps(timestamps_.empty() ? 0 : resized.slot_count());
  for (; !entries_.empty(); entries_.pop()) {
    if (!timestamps.empty()) timestamps[resized.size()] = oldest_timestamp();
    resized.push() = entries_.front();
  }
  entries_ = std::move(resized);
  timestamps_ = std::move(timestamps);
}

void Cq::record_timestamps() {
  timestamps_.resize(entries_.slot_count(), environment_->now);
  extras_ |= timestamped;
}

void Cq::notify_of_unpolled() {
  for (std::uint64_t index = std::max(entries_.begin_index(), notified_end_);
       index < entries_.end_index() && is_armed(); ++index)
    notify_if_armed_for(entries_[index]);
}

std::size_t Cq::purge(std::uint32_t qp) {
  std::size_t receives = 0;
  for (std::size_t left = entries_.size(); left > 0; --left) {
    const Completion oldest = entries_.front();
    if (!timestamps_.empty()) timestamps_[entries_.slot_of(entries_.end_index())] = oldest_timestamp();
    entries_.pop();
    if (oldest.qp != qp)
      entries_.push() = oldest;
    else if (oldest.is_receive())
      ++receives;
  }
  return receives;
}

bool Cq::refuse() {
  if (!std::exchange(overrun_, true)) environment_->raise(EventKind::cq_error, id_);
  return false;
}

void Cq::stamp_and_notify() {
  const std::uint64_t newest = entries_.end_index() - 1;
  if ((extras_ & timestamped) != 0) timestamps_[entries_.slot_of(newest)] = environment_->now;
  notify_if_armed_for(entries_[newest]);
}

void Cq::notify_if_armed_for(const Completion& completion) {
  const std::uint8_t needed = completion.solicited || !completion.ok() ? armed_for_solicited : armed_for_any;
  if ((extras_ & needed) != needed) return;
  extras_ &= timestamped;
  notified_end_ = entries_.end_index();
  if (environment_->notified_cqs.size() == Environment::max_events) {
    environment_->notified_cqs.pop_front();
    ++environment_->counters.events_lost;
  }
  environment_->notified_cqs.push_back(id_);
}

}  // namespace uroce::transport
