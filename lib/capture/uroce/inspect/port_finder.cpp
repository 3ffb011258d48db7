#include "port_finder.hpp"

#include <fmt/format.h>

#include <algorithm>

#include <uroce/base/text.hpp>

#include "dissection.hpp"
#include "unwrapper.hpp"

namespace uroce::inspect {

void PortFinder::look_at(CapturedFrame& frame) {
  frame.udp_port = wire::roce_udp_port;
  wire::Ethernet ethernet;
  const std::optional<UdpDatagram> udp = wire::parse_ethernet(frame.bytes, ethernet) ? udp_in(ethernet) : std::nullopt;
  if (!udp || udp->destination_port == wire::roce_udp_port) return;

  frame.udp_port = udp->destination_port;
  const auto known = ports_.find(frame.udp_port);
  if (frame.udp_port == named_port_ || (known != ports_.end() && known->second.proven)) return;

  const Dissection trial(frame);
  if (trial.has_headers() && trial.icrc() == IcrcVerdict::good) {
    ports_[frame.udp_port].proven = true;
    return;
  }
  if (trial.has_headers() && (trial.packet().headers.pkey | 0x8000) == wire::default_pkey)
    ++ports_[frame.udp_port].left_out;
  frame.udp_port = wire::roce_udp_port;
}

bool PortFinder::has_left_out() const {
  return std::ranges::any_of(ports_, [](const auto& entry) { return entry.second.left_out != 0; });
}

std::vector<std::string> PortFinder::notes() const {
  constexpr std::size_t most_notes = 8;
  std::vector<std::string> notes;
  for (const auto& [number, port] : ports_) {
    if (notes.size() >= most_notes) break;
    if (port.proven)
      notes.push_back(fmt::format("UDP port {} is read as RoCE, since a right ICRC was seen on it", number));
    if (port.left_out != 0)
      notes.push_back(
          fmt::format("left out {} to UDP port {} with a likely BTH but no right ICRC; if that is "
                      "RoCE, add --port {}",
                      counted(port.left_out, "frame"), number, number));
  }
  return notes;
}

}  // namespace uroce::inspect
