#include "overhead.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>
#include <uroce/inspect/infiniband.hpp>

namespace uroce::explain {
namespace {

constexpr std::size_t infiniband_basic = inspect::lrh_bytes + wire::bth_bytes + wire::icrc_bytes + inspect::vcrc_bytes;
constexpr std::size_t preamble_and_gap = 20;

}  // namespace

Overhead::Overhead(const wire::Packet& packet)
    : payload(packet.headers.opcode == wire::op::cnp ? 0 : packet.payload.size()),
      basic_parts{{"Ethernet", wire::ethernet_bytes}},
      vlan(packet.ethernet.vlan.tagged() ? wire::vlan_tag_bytes : 0),
      own(packet.covered.size() - wire::bth_offset(packet.encapsulation) - wire::bth_bytes - payload) {
  const bool is_grh = packet.encapsulation == wire::Encapsulation::grh;
  if (packet.encapsulation == wire::Encapsulation::ipv4)
    basic_parts.emplace_back("IPv4", wire::ipv4_bytes);
  else
    basic_parts.emplace_back(is_grh ? "GRH" : "IPv6", wire::ipv6_bytes);
  if (!is_grh) basic_parts.emplace_back("UDP", wire::udp_bytes);
  basic_parts.insert(basic_parts.end(), {{"BTH", wire::bth_bytes}, {"ICRC", wire::icrc_bytes}});
  for (const auto& [name, bytes] : basic_parts) basic += bytes;
}

std::size_t Overhead::infiniband() const { return infiniband_basic + own; }

std::size_t Overhead::on_the_wire() const {
  return std::max(with_icrc() + payload, wire::min_frame_bytes) - payload + wire::fcs_bytes + preamble_and_gap;
}

std::vector<std::string> Overhead::sentences() const {
  std::vector<std::string> parts;
  parts.reserve(basic_parts.size());
  for (const auto& [name, bytes] : basic_parts) parts.push_back(fmt::format("{} {}", name, bytes));
  std::vector<std::string> more;
  if (vlan != 0) more.push_back(fmt::format("{} for its VLAN tag", vlan));
  if (own != 0) more.push_back(fmt::format("{} for extension headers and pad", own));
  const auto share = [&](std::size_t overhead) { return 100.0 * payload / static_cast<double>(payload + overhead); };
  return {
      fmt::format("Every such packet has {} bytes of overhead with the ICRC ({}), and {} with Ethernet's FCS too. "
                  "InfiniBand has {} (LRH {}, BTH {}, ICRC {}, VCRC {}).",
                  basic, joined(parts), basic + wire::fcs_bytes, infiniband_basic, inspect::lrh_bytes, wire::bth_bytes,
                  wire::icrc_bytes, inspect::vcrc_bytes),
      fmt::format("This one {}carries {} of payload for {} of overhead with the FCS: {:.1f}% of it is payload, against "
                  "{:.1f}% on InfiniBand. With Ethernet's padding, preamble and gap, it is {:.1f}%.",
                  more.empty() ? "" : fmt::format("adds {}. It ", joined(more, " and ")), counted(payload, "byte"),
                  with_fcs(), share(with_fcs()), share(infiniband()), share(on_the_wire()))};
}

}  // namespace uroce::explain
