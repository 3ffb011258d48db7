#include "simulated_link.hpp"

#include <cmath>

namespace uroce {
namespace {

/// Preamble, FCS and the gap between frames.
constexpr std::size_t wire_overhead_bytes = 24;
constexpr std::size_t frames_in_flight = 1 << 13;

}  // namespace

SimulatedLink::Pair SimulatedLink::make_pair(const CableSettings& settings) {
  const auto forth = std::make_shared<DelayLine>(frames_in_flight);
  const auto back = std::make_shared<DelayLine>(frames_in_flight);
  return {std::make_unique<SimulatedLink>(settings, MacAddress{{2, 0, 0, 0, 0, 1}}, back, forth),
          std::make_unique<SimulatedLink>(settings, MacAddress{{2, 0, 0, 0, 0, 2}}, forth, back)};
}

std::span<const Frame> SimulatedLink::receive(Time now) {
  if (now >= idle_at_) refused_ = false;
  return inbound_->take(now);
}

std::span<Frame> SimulatedLink::reserve(Time now) {
  refused_ = now < idle_at_;
  return staging_.first(refused_ ? 0 : max_burst);
}

void SimulatedLink::send(std::size_t count, Time now) {
  if (now > idle_at_) {
    idle_at_ = now;
    idle_fraction_ = 0;
  }
  for (const Frame& frame : staging_.first(count)) {
    double whole = 0;
    idle_fraction_ =
        std::modf(idle_fraction_ + (frame.size + wire_overhead_bytes) * 8e9 / settings_.bits_per_second, &whole);
    idle_at_ += Duration(static_cast<std::int64_t>(whole));
    // A receiver that has stopped polling loses frames, as it would on a wire.
    if (outbound_->room() > 0)
      outbound_->push(frame.bytes(), idle_at_ + settings_.delay);
    else
      ++losses_.tx_discarded;
  }
}

}  // namespace uroce
