#include "impaired_link.hpp"

namespace uroce {
namespace {

/// How long a reordered frame waits for others to overtake it.
constexpr Duration longest_hold = std::chrono::microseconds(50);

}  // namespace

ImpairedLink::Lane::Lane(const Impairment& impairment, Direction direction)
    : impairment_(impairment), chance_(impairment, direction) {}

void ImpairedLink::Lane::push(Bytes frame, Time now) {
  if (frame.empty() || chance_.happens(impairment_.loss)) return;
  const bool mark = chance_.happens(impairment_.ce);
  const bool corrupt = chance_.happens(impairment_.corrupt);
  if (mark || corrupt) {
    altered_.assign(frame.begin(), frame.end());
    if (mark) force_congestion_mark(altered_);
    if (corrupt) {
      const std::uint64_t bit = chance_.random() % (8 * altered_.size());
      altered_[bit / 8] ^= 1 << (bit % 8);
    }
    frame = altered_;
  }

  if (chance_.happens(impairment_.duplicate)) line_.push(frame, now + impairment_.delay);
  if (chance_.happens(impairment_.reorder) && held_until_ == never) {
    held_.assign(frame.begin(), frame.end());
    held_until_ = now + longest_hold;
    overtakers_ = 1 + chance_.random() % 3;
    return;
  }
  line_.push(frame, now + impairment_.delay);
  if (held_until_ != never && --overtakers_ == 0) release_held(now);
}

void ImpairedLink::Lane::release_held(Time now) {
  line_.push(held_, now + impairment_.delay);
  held_until_ = never;
}

std::span<const Frame> ImpairedLink::Lane::take(Time now, std::size_t most) {
  if (now >= held_until_ && line_.room() > 0) release_held(now);
  return line_.take(now, most);
}

ImpairedLink::ImpairedLink(std::unique_ptr<Link> inner, const Impairment& impairment, Aim aim)
    : LinkWrapper(std::move(inner)),
      outbound_(impairment, Direction::sent),
      inbound_(impairment, Direction::received),
      aim_(std::move(aim)) {}

std::span<const Frame> ImpairedLink::receive(Time now) {
  send_due(now);
  // The inner link is emptied even when the lane is full: otherwise its deadline would stay due, and time stand still.
  const std::span<const Frame> arrived = inner().receive(now);
  if (spares_inbound_) return arrived;
  const std::size_t kept = std::min(arrived.size(), inbound_.room());
  missed_ += arrived.size() - kept;
  push(inbound_, Direction::received, arrived.first(kept), now);
  return inbound_.take(now, max_burst);
}

std::span<Frame> ImpairedLink::reserve(Time now) {
  send_due(now);
  return staging_.first(inner_full_ ? 0 : outbound_.room());
}

void ImpairedLink::send(std::size_t count, Time now) {
  push(outbound_, Direction::sent, staging_.first(count), now);
  send_due(now);
}

Time ImpairedLink::deadline() const {
  return std::min({LinkWrapper::deadline(), inbound_.deadline(), inner_full_ ? never : outbound_.deadline()});
}

LinkLosses ImpairedLink::losses() const {
  LinkLosses losses = LinkWrapper::losses();
  losses.rx_missed += missed_;
  return losses;
}

void ImpairedLink::push(Lane& lane, Direction direction, std::span<const Frame> frames, Time now) {
  for (const Frame& frame : frames)
    if (!aim_ || !aim_(frame.bytes(), direction)) lane.push(frame.bytes(), now);
}

void ImpairedLink::send_due(Time now) {
  inner_full_ = false;
  while (outbound_.deadline() <= now) {
    const std::span<Frame> buffers = inner().reserve(now);
    inner_full_ = buffers.empty();
    const std::span<const Frame> due = outbound_.take(now, buffers.size());
    if (due.empty()) return;
    for (std::size_t i = 0; i < due.size(); ++i) {
      std::memcpy(buffers[i].data, due[i].data, due[i].size);
      buffers[i].size = due[i].size;
    }
    inner().send(due.size(), now);
  }
}

}  // namespace uroce
