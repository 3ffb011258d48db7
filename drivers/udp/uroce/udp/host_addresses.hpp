#pragma once

#include <sys/socket.h>

#include <optional>
#include <string>
#include <vector>

#include <uroce/wire/address.hpp>

namespace uroce::udp {

/// Nothing unless it is IPv4 or IPv6.
std::optional<IpAddress> address_in(const sockaddr* address);

struct HostAddress {
  Subnet subnet{};
  std::string interface{};
  /// Of the interface.
  bool is_up = false;
};

/// All that the kernel holds in this network namespace, with IPv4 first. Throws std::system_error.
std::vector<HostAddress> host_addresses();

}  // namespace uroce::udp
