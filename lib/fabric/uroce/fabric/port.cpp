#include "port.hpp"

#include <uroce/fabric/sizing.hpp>

namespace uroce::fabric {

Port::Port(double bits_per_second, const SwitchSettings& switches, const Options& options)
    : picoseconds_per_byte_(8e12 / bits_per_second),
      flight_(options.flight),
      obeys_pauses_(options.obeys_pauses),
      needs_credit_(options.credits != 0),
      bits_per_second_(bits_per_second),
      arbiter_(switches.ets),
      gate_(switches.pfc.priorities, options.watchdog) {
  credits_.fill(static_cast<std::int64_t>(options.credits));
}

void Port::push(Packet& packet) {
  count_queued(packet.size);
  (packet.is_control ? control_ : queues_[packet.priority]).push(packet);
  if (!packet.is_control) waiting_ |= 1U << packet.priority;
}

Packet& Port::pop(unsigned priority) {
  Packet& packet = queues_[priority].pop();
  if (queues_[priority].empty()) waiting_ &= ~(1U << priority);
  counters_.queued_bytes -= packet.size;
  return packet;
}

Picoseconds Port::backlog(unsigned priority, Picoseconds now) const {
  const bool held = ((gate_.paused() | starved_) >> priority & 1) != 0;
  const auto draining = static_cast<std::int64_t>(static_cast<double>(counters_.queued_bytes) * picoseconds_per_byte_);
  return std::max(idle_at_, now) - now + Picoseconds(draining) + (held ? 2 * flight_ : Picoseconds{});
}

void Port::pause_far_end(unsigned priority, bool held) {
  const unsigned bit = 1U << priority;
  holding_ = held ? holding_ | bit : holding_ & ~bit;
  untold_ |= bit;
}

void Port::add_credit(unsigned priority, std::int64_t bytes) {
  credits_[priority] += bytes;
  const unsigned bit = 1U << priority;
  starved_ = credits_[priority] < std::int64_t{max_frame_bytes} ? starved_ | bit : starved_ & ~bit;
}

unsigned Port::advance(Picoseconds now) {
  for (; needs_credit_ && !returns_.empty() && returns_.front().at <= now; returns_.pop_front())
    add_credit(returns_.front().priority, returns_.front().bytes);
  if (now >= repeat_pause_at_) {
    untold_ |= holding_;
    repeat_pause_at_ = not_due;
  }
  if (now < to_fine(gate_.deadline())) return 0;
  const unsigned fired = gate_.advance(waiting_, round_down(now));
  counters_.watchdog_events += std::popcount(fired);
  return fired;
}

std::optional<wire::Pause> Port::take_pause(Picoseconds now) {
  if (untold_ == 0) return std::nullopt;
  wire::Pause pause;
  for (unsigned left = std::exchange(untold_, 0) | holding_; left != 0; left &= left - 1) {
    const unsigned priority = std::countr_zero(left);
    pause.set(priority, (holding_ >> priority & 1) != 0 ? wire::longest_pause : 0);
  }
  repeat_pause_at_ = holding_ != 0 ? now + wire::pause_duration(wire::longest_pause / 2, bits_per_second_) : not_due;
  return pause;
}

Packet* Port::take_next() {
  if (!control_.empty()) {
    counters_.queued_bytes -= control_.front().size;
    return &control_.pop();
  }
  const unsigned ready = sendable();
  if (ready == 0) return nullptr;
  Packet& packet = pop(arbiter_.pick(ready));
  arbiter_.charge(packet.priority, packet.size + frame_overhead_bytes);
  if (needs_credit_) add_credit(packet.priority, -std::int64_t{packet.size});
  return &packet;
}

Picoseconds Port::transmit(Packet& packet, Picoseconds now) {
  const std::size_t wire_bytes = std::max<std::size_t>(packet.size, wire::min_frame_bytes) + frame_overhead_bytes;
  const double exact = unsent_fraction_ + static_cast<double>(wire_bytes) * picoseconds_per_byte_;
  const auto whole = static_cast<std::int64_t>(exact);
  unsent_fraction_ = exact - static_cast<double>(whole);
  idle_at_ = now + Picoseconds(whole);
  packet.next_arrival = not_due;
  if (!wire_.empty()) wire_.back().next_arrival = idle_at_ + flight_;
  wire_.push(packet);
  ++(packet.is_control ? counters_.pause_frames : counters_.packets);
  if (!packet.is_control) counters_.bytes += packet.size;
  return idle_at_ + flight_;
}

Picoseconds Port::deadline() const {
  const Picoseconds timer = std::min(repeat_pause_at_, to_fine(gate_.deadline()));
  const Picoseconds sending = untold_ != 0 || !control_.empty() || sendable() != 0 ? idle_at_ : not_due;
  const Picoseconds credit = (waiting_ & starved_) != 0 && !returns_.empty() ? returns_.front().at : not_due;
  return std::min({timer, sending, credit});
}

std::uint64_t Port::take_recent_peak() {
  counters_.peak_queued_bytes = std::max(counters_.peak_queued_bytes, recent_peak_);
  return std::exchange(recent_peak_, counters_.queued_bytes);
}

PortStatistics Port::statistics(Picoseconds now) const {
  congestion::PauseGate brought_up_to_date = gate_;
  brought_up_to_date.advance(0, round_down(now));
  PortStatistics statistics = counters_;
  statistics.time_paused = brought_up_to_date.time_paused();
  statistics.peak_queued_bytes = std::max(counters_.peak_queued_bytes, recent_peak_);
  return statistics;
}

}  // namespace uroce::fabric
