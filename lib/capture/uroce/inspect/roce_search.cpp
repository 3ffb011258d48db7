#include "roce_search.hpp"

#include <netinet/in.h>

#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/ip.hpp>
#include <uroce/wire/path.hpp>

namespace uroce::inspect {
namespace {

constexpr std::size_t icmp_header_bytes = 8;

/// The EtherType of the RoCE packet that starts `at`, or 0.
std::uint16_t roce_type_at(Bytes bytes, std::size_t at, std::uint16_t udp_port) {
  const Bytes packet = bytes.subspan(at);
  const auto has_udp = [&](std::size_t udp, std::size_t length) {
    if (packet.size() < udp + wire::udp_bytes) return false;
    const std::uint16_t port = load_be16(&packet[udp + 2]);
    return (port == wire::roce_udp_port || port == udp_port) && load_be16(&packet[udp + 4]) == length;
  };
  if (packet[0] == 0x45 && packet[9] == wire::ip_protocol::udp)
    return has_udp(wire::ipv4_bytes, load_be16(&packet[2]) - wire::ipv4_bytes) ? wire::ether_type::ipv4 : 0;
  if (packet[0] >> 4 != 6) return 0;
  const std::size_t length = load_be16(&packet[4]);
  if (packet[6] == wire::ip_protocol::udp) return has_udp(wire::ipv6_bytes, length) ? wire::ether_type::ipv6 : 0;
  // A GRH has few fixed bits, so that it takes its EtherType and its GIDs to tell it from noise.
  const bool is_grh = packet[6] == wire::ip_protocol::bth && at >= 2 && packet.size() >= wire::ipv6_bytes &&
                      load_be16(&bytes[at - 2]) == wire::ether_type::roce_v1 && length % 4 == 0 &&
                      length <= wire::max_path_mtu + wire::path_mtu_overhead &&
                      (load_be16(&packet[8]) == load_be16(&packet[24]) || packet[24] == 0xFF);
  return is_grh ? wire::ether_type::roce_v1 : 0;
}

bool ends_with_icmp_header(Bytes before) {
  if (before.size() < wire::ipv4_bytes + icmp_header_bytes) return false;
  const Bytes ipv4 = before.last(wire::ipv4_bytes + icmp_header_bytes);
  if (ipv4[0] == 0x45 && ipv4[9] == IPPROTO_ICMP) return true;
  if (before.size() < wire::ipv6_bytes + icmp_header_bytes) return false;
  const Bytes ipv6 = before.last(wire::ipv6_bytes + icmp_header_bytes);
  return ipv6[0] >> 4 == 6 && ipv6[6] == IPPROTO_ICMPV6;
}

}  // namespace

std::optional<FoundPacket> search_for_roce(Bytes bytes, std::uint16_t udp_port) {
  constexpr std::size_t longest_wrapping = 512;
  for (std::size_t at = 0; at <= longest_wrapping && at + wire::ipv4_bytes <= bytes.size(); ++at)
    if (const std::uint16_t type = roce_type_at(bytes, at, udp_port); type != 0)
      return ends_with_icmp_header(bytes.first(at)) ? std::nullopt : std::optional(FoundPacket{at, type});
  return std::nullopt;
}

}  // namespace uroce::inspect
