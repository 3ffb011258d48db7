#pragma once

#include "device_set.hpp"

// Which of the daemon's ports an address belongs to, or is reached through. These attach to none.
namespace uroce::verbs {

/// The port whose GID table has this address of the host. The first has all that no other has.
PortIndex port_with(DeviceSet& devices, const IpAddress& address);
/// The ports that may reach the destination, in the order in which to try them. There is at least one.
std::vector<PortIndex> ports_towards(DeviceSet& devices, const IpAddress& destination);

}  // namespace uroce::verbs
