#include "flow_control.hpp"

#include <bit>
#include <cmath>

namespace uroce::engine {
namespace {

/// The least that a buffered frame counts for.
constexpr std::size_t cell_bytes = 512;
constexpr int bursts_read_ahead = 4;

std::size_t cells_of(Bytes frame) { return std::max(frame.size(), cell_bytes); }

}  // namespace

FlowControl::FlowControl(const PfcSettings& settings, double line_rate, Counters& counters)
    : settings_(settings), line_rate_(line_rate), counters_(counters), gate_(settings.priorities, settings.watchdog) {}

std::span<const Frame> FlowControl::receive(Link& link, Time now) {
  const bool stalled = now < stalled_until_;
  // With no pause to send there is no reason to copy frames, so they stay in the link's ring.
  const bool reads_ahead = stalled || settings_.priorities != 0;
  if (!reads_ahead && buffered_ == 0) return link.receive(now);
  for (int burst = 0; reads_ahead && burst < bursts_read_ahead; ++burst) {
    const std::span<const Frame> frames = link.receive(now);
    if (!stalled && buffered_ == 0 && frames.size() < Link::max_burst) return frames;
    for (const Frame& frame : frames) buffer(frame.bytes(), now);
    if (frames.size() < Link::max_burst) break;
  }
  lanes_due_ = now;
  if (stalled || !buffer_) return {};
  const std::span<const Frame> frames = buffer_->take(now);
  for (const Frame& frame : frames) {
    level_of(frame.bytes()) -= cells_of(frame.bytes());
    buffered_ -= cells_of(frame.bytes());
  }
  return frames;
}

void FlowControl::buffer(Bytes frame, Time now) {
  wire::Ethernet ethernet;
  if (const auto pause = wire::parse_ethernet(frame, ethernet) ? wire::parse_pause(ethernet) : std::nullopt) {
    ++counters_.rx_pause_frames;
    on_pause(*pause, now);
    return;
  }
  const std::uint64_t limit = settings_.xoff + settings_.headroom;
  if (!buffer_) buffer_.emplace((std::popcount(settings_.priorities) + 1) * limit / cell_bytes);
  std::uint64_t& level = level_of(frame);
  if (level + cells_of(frame) > limit) {
    ++counters_.drops[static_cast<std::size_t>(Drop::buffer_full)];
    return;
  }
  buffer_->push(frame, now);
  level += cells_of(frame);
  buffered_ += cells_of(frame);
}

std::uint64_t& FlowControl::level_of(Bytes frame) {
  wire::Ethernet ethernet;
  const unsigned priority = wire::parse_ethernet(frame, ethernet) ? wire::priority_of(ethernet) : 0;
  return (settings_.priorities >> priority & 1) != 0 ? lanes_[priority].buffered : lossy_buffered_;
}

void FlowControl::on_pause(const wire::Pause& pause, Time now) {
  advance_gate(now);
  gate_.on_pause(pause, line_rate_, now);
}

void FlowControl::advance_gate(Time now) {
  if (now >= gate_.deadline()) counters_.pause_watchdog_events += std::popcount(gate_.advance(waiting_, now));
}

unsigned FlowControl::advance(unsigned waiting, Time now) {
  waiting_ = waiting;
  advance_gate(now);
  counters_.rx_pause_ns += (gate_.time_paused() - std::exchange(counted_pause_, gate_.time_paused())).count();
  if (now >= lanes_due_) {
    lanes_due_ = never;
    for (unsigned priority = 0; priority < lanes_.size(); ++priority) {
      if ((settings_.priorities >> priority & 1) != 0) watch_level(priority, now);
      lanes_due_ = std::min(lanes_due_, tell_peer(priority, now));
    }
  }
  return gate_.paused();
}

Time FlowControl::deadline() const {
  const Time buffer_due = buffered_ == 0 || !buffer_ ? never : std::max(stalled_until_, buffer_->deadline());
  return std::min({gate_.deadline(), lanes_due_, buffer_due});
}

void FlowControl::pause_peer(unsigned priority, Time until) {
  lanes_.at(priority).asked_until = until;
  lanes_due_ = Time{};
}

void FlowControl::watch_level(unsigned priority, Time now) {
  Lane& lane = lanes_[priority];
  if (lane.buffered <= settings_.xon) {
    lane.full_since = never;
    lane.abandoned = false;
  } else if (lane.buffered > settings_.xoff && !lane.abandoned) {
    lane.full_since = std::min(lane.full_since, now);
  }
  const Duration limit = settings_.watchdog.detection;
  if (lane.full_since == never || limit == Duration{} || now - lane.full_since < limit) return;
  lane.full_since = never;
  lane.abandoned = true;
  ++counters_.pause_watchdog_events;
}

/// Returns when to look again.
Time FlowControl::tell_peer(unsigned priority, Time now) {
  Lane& lane = lanes_[priority];
  const Time wanted_until = lane.full_since != never ? never : lane.asked_until;
  if (wanted_until <= now) {
    if (lane.told_until > now) outgoing_.set(priority, 0);
    lane.told_until = lane.refresh_at = Time::min();
    return never;
  }
  if (lane.told_until < wanted_until && now >= lane.refresh_at) {
    const Duration longest = std::max(Duration(2), wire::pause_duration(wire::longest_pause, line_rate_));
    const Duration length = std::min(longest, wanted_until - now);
    const double quanta = std::ceil(to_seconds(length) * line_rate_ / wire::quantum_bits);
    outgoing_.set(priority, static_cast<std::uint16_t>(std::min<double>(quanta, wire::longest_pause)));
    lane.told_until = now + length;
    lane.refresh_at = now + length / 2;
  }
  return lane.told_until < wanted_until ? std::min(lane.refresh_at, wanted_until) : wanted_until;
}

}  // namespace uroce::engine
