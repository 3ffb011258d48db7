#include "emitter.hpp"

#include <stdexcept>

namespace uroce::stateless {

Duration Emitter::due(const FrameSource::Next& next) const {
  const auto after = [](double seconds) { return from_seconds(std::min(seconds, 1e9)); };
  if (schedule_.frames_per_second > 0)
    return after(static_cast<double>(emitted_.frames + 1) / schedule_.frames_per_second);
  if (schedule_.payload_bits_per_second == 0) return next.due;
  return after(8 * static_cast<double>(emitted_.payload_bytes + next.payload_bytes) /
               schedule_.payload_bits_per_second);
}

Time Emitter::step(Time now) {
  if (finished_) return never;
  start_ = std::min(start_, now);
  const Duration elapsed = emitted_.elapsed = now - start_;
  const Duration until = std::min(elapsed, schedule_.duration);
  std::optional<FrameSource::Next> next = source_.peek();
  const auto is_due = [&] { return next && due(*next) <= until; };
  const auto is_paused = [&] {
    return next && (engine_.paused_priorities(1U << next->priority) >> next->priority & 1) != 0;
  };

  Link& link = engine_.link(0);
  FrameBurst burst(is_due() ? link.reserve(now) : std::span<Frame>{});
  for (; next && burst.room() > 0 && is_due() && !is_paused(); next = source_.peek()) {
    const std::uint32_t size = source_.build(burst.next());
    burst.commit(size);
    ++emitted_.frames;
    emitted_.frame_bytes += size;
    emitted_.payload_bytes += next->payload_bytes;
  }
  if (burst.used() > 0) link.send(burst.used(), now);

  finished_ = !next || elapsed >= schedule_.duration;
  if (!next || finished_) return never;
  const Time end = schedule_.duration == Duration::max() ? never : start_ + schedule_.duration;
  const bool blocked = burst.used() == 0 && is_due();
  blocked_since_ = blocked ? std::min(blocked_since_, now) : never;
  if (!blocked) return std::min(end, std::max(now, start_ + due(*next)));
  if (now - blocked_since_ >= stall_timeout)
    throw std::runtime_error(
        "the link has taken no frame for 5 s; check that its far end is up, and is not pausing it");
  // The link or the pause says when to try again.
  return std::min(end, blocked_since_ + stall_timeout);
}

}  // namespace uroce::stateless
