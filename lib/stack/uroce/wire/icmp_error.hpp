#pragma once

#include <optional>

#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::wire {

/// If the frame is an ICMP "destination unreachable" that quotes a RoCEv2 packet, the address that the packet was for.
inline std::optional<IpAddress> unreachable_roce_host(const Ethernet& ethernet) {
  constexpr std::size_t icmp_bytes = 8;
  constexpr std::uint8_t fragmentation_needed = 4;
  const bool is_v4 = ethernet.type == ether_type::ipv4;
  const std::size_t ip_bytes = is_v4 ? ipv4_bytes : ipv6_bytes;
  if ((!is_v4 && ethernet.type != ether_type::ipv6) || ethernet.payload.size() < 2 * ip_bytes + icmp_bytes + udp_bytes)
    return std::nullopt;
  const std::uint8_t* const icmp = &ethernet.payload[ip_bytes];
  IpHeader outer;
  IpHeader quoted;
  (is_v4 ? read_ipv4 : read_ipv6)(ethernet.payload.data(), outer);
  (is_v4 ? read_ipv4 : read_ipv6)(icmp + icmp_bytes, quoted);
  const bool is_unreachable =
      is_v4 ? outer.protocol == ip_protocol::icmp && icmp[0] == 3 && icmp[1] != fragmentation_needed
            : outer.protocol == ip_protocol::icmpv6 && icmp[0] == 1;
  if (!is_unreachable || quoted.protocol != ip_protocol::udp ||
      load_be16(icmp + icmp_bytes + ip_bytes + 2) != roce_udp_port)
    return std::nullopt;
  return quoted.destination;
}

}  // namespace uroce::wire
