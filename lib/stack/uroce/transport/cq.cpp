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
  for (; !entries_.empty(); entries_.pop()) resized.push() = entries_.front();
  entries_ = std::move(resized);
}

void Cq::notify_of_unpolled() {
  for (std::uint64_t index = entries_.begin_index(); index < entries_.end_index() && is_armed(); ++index)
    notify_if(armed_ == Armed::any || entries_[index].solicited || !entries_[index].ok());
}

std::size_t Cq::purge(std::uint32_t qp) {
  std::size_t receives = 0;
  for (std::size_t left = entries_.size(); left > 0; --left) {
    const Completion oldest = entries_.front();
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

void Cq::notify_if(bool wanted) {
  if (!wanted) return;
  armed_ = Armed::no;
  if (environment_->notified_cqs.size() == Environment::max_events) {
    environment_->notified_cqs.pop_front();
    ++environment_->counters.events_lost;
  }
  environment_->notified_cqs.push_back(id_);
}

}  // namespace uroce::transport
