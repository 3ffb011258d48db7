#include "mirror_cuts.hpp"

#include <uroce/wire/icrc.hpp>

namespace uroce::inspect {
namespace {

/// A VLAN tag may be added or taken off after the cut.
bool is_about(std::size_t size, std::size_t longest) { return size + wire::vlan_tag_bytes >= longest; }

}  // namespace

MirrorCuts::Port& MirrorCuts::port_of(const CapturedFrame& frame) {
  constexpr std::uint32_t max_ports = 1 << 12;
  return ports_[(frame.wrapping.capture_interface * 257 + frame.wrapping.interface) % max_ports];
}

void MirrorCuts::observe(const CapturedFrame& frame, std::size_t claimed_size) {
  Port& port = port_of(frame);
  const std::size_t size = frame.original_size;
  if (!is_about(port.longest, size)) port.short_frames = 0;
  port.longest = std::max(port.longest, size);
  // A sender may forget the ICRC, or count the FCS.
  if (claimed_size > size + wire::icrc_bytes + wire::fcs_bytes && is_about(size, port.longest)) ++port.short_frames;
}

bool MirrorCuts::is_cut(const CapturedFrame& frame) {
  const Port& port = port_of(frame);
  const std::size_t size = frame.original_size;
  // No whole RoCE frame is a multiple of four bytes long, and mirrors usually cut to one.
  return size >= wire::min_frame_bytes && is_about(size, port.longest) &&
         port.short_frames >= (size % 4 == 0 ? 1U : 2U);
}

}  // namespace uroce::inspect
