#include "fault_injection_link.hpp"

#include <uroce/base/text.hpp>

#include "impairment.hpp"

namespace uroce {

const FaultOutcome& FaultInjectionLink::aim(const AimedFault& fault, const FaultTarget& target) {
  check_range("the packet's number", fault.packet, 1, AimedFault::max_packet);
  return active_.emplace_back(&trackers_.emplace_back(fault, target))->outcome();
}

bool FaultInjectionLink::passes(MutableBytes frame, Direction direction, Time now, Held& held) {
  if (wire::parse_frame(frame, packet_)) return true;
  bool goes_on = true;
  for (FaultTracker* tracker : active_) {
    if (!tracker->is_hit(packet_, direction, now)) continue;
    using enum AimedFault::Action;
    const AimedFault& fault = tracker->fault();
    if (fault.action == mark) force_congestion_mark(frame);
    if (fault.action == corrupt) frame[packet_.covered.data() + packet_.covered.size() - 1 - frame.data()] ^= 1;
    if (fault.action == delay || fault.action == duplicate)
      held.emplace(now + fault.delay, std::vector(frame.begin(), frame.end()));
    goes_on &= fault.action != drop && fault.action != delay;
  }
  return goes_on;
}

std::span<const Frame> FaultInjectionLink::receive(Time now) {
  std::erase_if(active_, [](const FaultTracker* tracker) { return tracker->is_over(); });
  send_held(now);
  more_at_ = never;
  arrived_.clear();
  if (!inbound_.empty() && inbound_.begin()->first <= now) {
    lent_ = std::move(inbound_.extract(inbound_.begin()).mapped());
    arrived_.push_back({lent_.data(), static_cast<std::uint32_t>(lent_.size())});
    more_at_ = now;
    return arrived_;
  }
  const std::span<const Frame> frames = inner().receive(now);
  if (active_.empty()) return frames;
  if (frames.size() == max_burst) more_at_ = now;
  for (const Frame& frame : frames)
    if (passes({frame.data, frame.size}, Direction::received, now, inbound_)) arrived_.push_back(frame);
  return arrived_;
}

std::span<Frame> FaultInjectionLink::reserve(Time now) {
  send_held(now);
  return reserved_ = inner().reserve(now);
}

void FaultInjectionLink::send(std::size_t count, Time now) {
  std::size_t kept = active_.empty() ? count : 0;
  for (const Frame& frame : reserved_.subspan(kept, count - kept)) {
    if (!passes({frame.data, frame.size}, Direction::sent, now, outbound_)) continue;
    Frame& place = reserved_[kept++];
    if (&place != &frame) place.size = std::ranges::copy(frame.bytes(), place.data).out - place.data;
  }
  if (kept > 0) inner().send(kept, now);
}

void FaultInjectionLink::send_held(Time now) {
  inner_full_ = false;
  while (!outbound_.empty() && outbound_.begin()->first <= now && !inner_full_) {
    inner_full_ = !send_copy(inner(), outbound_.begin()->second, now);
    if (!inner_full_) outbound_.erase(outbound_.begin());
  }
}

Time FaultInjectionLink::deadline() const {
  return std::min({LinkWrapper::deadline(), more_at_, inbound_.empty() ? never : inbound_.begin()->first,
                   outbound_.empty() || inner_full_ ? never : outbound_.begin()->first});
}

}  // namespace uroce
