#include "tolerance.hpp"

#include <algorithm>
#include <cstdlib>

namespace uroce::transport {
namespace {

/// Of what a retransmission repeats. That leaves out the IP ID, AckReq and a READ's length.
std::uint32_t fingerprint_of(const wire::Packet& packet) {
  const wire::OpcodeInfo& info = packet.headers.info();
  const std::size_t unrepeated = info.operation == wire::Operation::read ? sizeof(std::uint32_t) : 0;
  const Bytes after_bth = packet.covered.subspan(wire::bth_offset(packet.encapsulation) + wire::bth_bytes);
  return wire::icrc_of_masked(after_bth.first(after_bth.size() - unrepeated)) ^ packet.headers.opcode;
}

}  // namespace

bool ResetDetector::shows_reset(const wire::Packet& packet, Psn expected, Time now) {
  const Psn psn = packet.headers.psn;
  const bool opens = packet.headers.info().first;
  const bool reset = psn != expected && opens && is_from_new_life(packet, psn - expected, now);
  if (psn != expected && !reset) return false;

  if (reset) std::ranges::fill(openings_, Opening{});
  openings_[psn.value() % history] = opens ? Opening{psn, fingerprint_of(packet)} : Opening{};
  progress_at_ = now;
  gap_since_ = never;
  return reset;
}

bool ResetDetector::is_from_new_life(const wire::Packet& packet, std::int32_t distance, Time now) {
  if (std::abs(distance) >= history) return true;
  if (distance > 0) {
    gap_since_ = std::min(gap_since_, now);
    return now - gap_since_ >= patience;
  }
  if (now - progress_at_ >= patience) return true;
  const Opening& earlier = openings_[packet.headers.psn.value() % history];
  // A READ may be taken up again in its middle.
  if (earlier.psn != packet.headers.psn) return packet.headers.info().operation != wire::Operation::read;
  return earlier.fingerprint != fingerprint_of(packet);
}

}  // namespace uroce::transport
