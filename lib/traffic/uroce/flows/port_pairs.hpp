#pragma once

#include <span>
#include <vector>

#include <uroce/wire/address.hpp>

namespace uroce::flows {

/// One of a host's ports, and the address of a peer's that it sends to. Both are indices.
struct PortPair {
  std::size_t own = 0;
  std::size_t peer = 0;
  bool shares_subnet = false;

  bool operator==(const PortPair&) const = default;
};

/// As many pairs as the end with more ports has ports. Ports are paired in order, unless another shares the subnet.
/// `own` has the subnets of each port.
std::vector<PortPair> pair_ports(std::span<const std::vector<Subnet>> own, std::span<const IpAddress> peers);

}  // namespace uroce::flows
