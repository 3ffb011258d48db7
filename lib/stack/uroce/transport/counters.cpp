#include "counters.hpp"

#include <fmt/format.h>

#include <uroce/wire/opcode.hpp>

namespace uroce {

Counters& Counters::operator+=(const Counters& other) {
#define UROCE_ADD(name, meaning) name += other.name;
  UROCE_COUNTERS(UROCE_ADD)
#undef UROCE_ADD
  for (std::size_t reason = 0; reason < drops.size(); ++reason) drops[reason] += other.drops[reason];
  return *this;
}

void Counters::add_lcore(const Counters& other) {
  const std::uint64_t frames = std::max(rx_pause_frames, other.rx_pause_frames);
  const std::uint64_t paused = std::max(rx_pause_ns, other.rx_pause_ns);
  *this += other;
  rx_pause_frames = frames;
  rx_pause_ns = paused;
}

Counters& Counters::operator-=(const Counters& earlier) {
#define UROCE_SUBTRACT(name, meaning) name -= earlier.name;
  UROCE_COUNTERS(UROCE_SUBTRACT)
#undef UROCE_SUBTRACT
  for (std::size_t reason = 0; reason < drops.size(); ++reason) drops[reason] -= earlier.drops[reason];
  return *this;
}

std::string DropRecord::to_string() const {
  if (!has_bth) return fmt::format("dropped a frame: {}", fault.to_string());
  std::string text = fmt::format("dropped {} from {} to QP {:#x}: {}", wire::opcode_name(opcode), source.to_string(),
                                 qp, fault.to_string());
  if (peer) text += fmt::format(", {}", peer->to_string());
  if (fault.reason == Drop::foreign_address) text += fmt::format(" ({})", destination.to_string());
  return text;
}

}  // namespace uroce
