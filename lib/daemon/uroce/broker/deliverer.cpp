#include "deliverer.hpp"

namespace uroce::broker {

void Deliverer::add(Program::Uplink& uplink, Bytes frame, Time now) {
  if (uplink.backlog.empty() && copy_to_ring(uplink, frame, now)) return;
  if (uplink.backlog.size() == max_backlog || total_backlog_ == max_total_backlog) {
    ++counters_.overruns;
    return;
  }
  uplink.backlog.emplace_back(frame.begin(), frame.end());
  backlogged_.try_emplace(&uplink, max_backlog);
  ++total_backlog_;
}

bool Deliverer::copy_to_ring(Program::Uplink& uplink, Bytes frame, Time now) {
  if (open_ != &uplink || filled_ == buffers_.size()) {
    publish(now);
    buffers_ = uplink.link.reserve(now);
    if (buffers_.empty()) return false;
    open_ = &uplink;
  }
  Frame& buffer = buffers_[filled_++];
  copy_payload(buffer.data, frame);
  buffer.size = frame.size();
  return true;
}

void Deliverer::publish(Time now) {
  if (open_ == nullptr) return;
  // A ring that has been full for long discards what it is given.
  shm::ShmLink& link = std::exchange(open_, nullptr)->link;
  const std::uint64_t discarded = link.losses().tx_discarded;
  link.send(filled_, now);
  (link.losses().tx_discarded == discarded ? counters_.delivered_frames : counters_.overruns) += filled_;
  filled_ = 0;
}

Time Deliverer::drain_backlogs(Time now) {
  Time due = never;
  for (auto& [uplink, marker] : backlogged_) {
    auto& backlog = uplink->backlog;
    const bool marks = marker.is_congested(now, [&] { return backlog.size(); });
    for (; !backlog.empty(); backlog.pop_front(), --total_backlog_) {
      if (marks) BacklogMarker::mark(backlog.front());
      if (!copy_to_ring(*uplink, backlog.front(), now)) break;
    }
    if (!backlog.empty()) due = std::min(due, uplink->link.deadline());
  }
  std::erase_if(backlogged_, [](const auto& entry) { return entry.first->backlog.empty(); });
  publish(now);
  return due;
}

void Deliverer::forget(Program::Uplink& uplink) {
  backlogged_.erase(&uplink);
  total_backlog_ -= uplink.backlog.size();
}

}  // namespace uroce::broker
