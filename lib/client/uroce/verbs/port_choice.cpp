#include "port_choice.hpp"

#include <numeric>

#include <uroce/attach/host_addresses.hpp>
#include <uroce/udp/socket.hpp>

namespace uroce::verbs {
namespace {

/// Of the port's subnets that have the address. 0 if none has.
std::uint8_t longest_prefix(const attach::Welcome& port, const IpAddress& address) {
  std::uint8_t longest = 0;
  for (const Subnet& subnet : port.subnets)
    if (subnet.contains(address)) longest = std::max(longest, subnet.prefix_length);
  return longest;
}

}  // namespace

PortIndex port_with(DeviceSet& devices, const IpAddress& address) {
  for (PortIndex port = 1, count = devices.count_ports(); port < count; ++port)
    if (devices.port(port).addresses.holds(attach::canonical(address))) return port;
  return 0;
}

std::vector<PortIndex> ports_towards(DeviceSet& devices, const IpAddress& destination) {
  std::vector<PortIndex> ports(devices.count_ports());
  std::iota(ports.begin(), ports.end(), 0);
  if (ports.size() == 1) return ports;
  for (const PortIndex port : ports)
    if (devices.port(port).addresses.holds(attach::canonical(destination))) return {port};

  // As in a routing table, a subnet that a port is on comes before any gateway, and the longest prefix wins.
  const auto prefix_of = [&](PortIndex port) { return longest_prefix(devices.port(port), destination); };
  const std::uint8_t longest = prefix_of(std::ranges::max(ports, {}, prefix_of));
  std::erase_if(ports, [&](PortIndex port) { return prefix_of(port) != longest; });
  if (ports.size() == 1) return ports;

  // Ports that have the kernel's addresses have its routes too.
  const IpAddress kernels_source = udp::source_for(destination, "").value_or(IpAddress{});
  std::ranges::stable_sort(ports, {}, [&](PortIndex index) {
    const attach::Welcome& port = devices.port(index);
    return std::pair(!port.link.is_up, !port.addresses.is_wired(kernels_source));
  });
  return ports;
}

}  // namespace uroce::verbs
