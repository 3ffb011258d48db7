#include "backlog_marker.hpp"

#include <uroce/wire/packet.hpp>

#include "impairment.hpp"

namespace uroce {

void BacklogMarker::judge(std::size_t waiting, Time now) {
  constexpr Duration shortest_interval = std::chrono::microseconds(10);
  constexpr Duration interval_per_frame = std::chrono::nanoseconds(50);
  // Below half, a backlog that has stopped growing is left alone: more CNPs would only cut the rate too far.
  is_congested_ = waiting > capacity_ / 2 || (waiting > capacity_ / 4 && waiting > last_waiting_);
  last_waiting_ = waiting;
  next_count_ = now + std::max(shortest_interval, interval_per_frame * static_cast<std::int64_t>(waiting));
}

void BacklogMarker::mark_burst(std::span<const Frame> frames, Time now) {
  constexpr std::uint32_t long_frame_bytes = 2048;
  // An lcore places this many long frames in about `mark_interval`. Vector drivers need a multiple of 4 or 8.
  constexpr std::size_t short_burst = 8;
  next_mark_ = now + mark_interval;
  burst_limit_ = std::ranges::max(frames, {}, &Frame::size).size > long_frame_bytes ? short_burst : Link::max_burst;
  for (const Frame& frame : frames) mark({frame.data, frame.size});
}

void BacklogMarker::mark(MutableBytes frame) {
  wire::Packet packet;
  if (wire::parse_frame(frame, packet) || (packet.ip.traffic_class & wire::ecn_mask) == 0) return;
  // Marking writes a new checksum, which would hide a wrong one.
  if (packet.encapsulation == wire::Encapsulation::ipv4 && !wire::ipv4_checksum_ok(packet.covered.data())) return;
  force_congestion_mark(frame);
  constexpr std::uint8_t fecn = 0x80;
  frame[packet.covered.data() - frame.data() + wire::bth_offset(packet.encapsulation) + 4] |= fecn;
}

}  // namespace uroce
