#pragma once

#include <memory>
#include <string>
#include <vector>

#include <uroce/control/router.hpp>

namespace uroce::host {

/// The addresses that the kernel holds on an interface.
std::vector<Subnet> kernel_addresses(const std::string& interface);
/// Whether the kernel has a VLAN interface with this ID on top of `interface`, or of its bond or bridge.
bool kernel_is_on_vlan(const std::string& interface, std::uint16_t vlan);

/// For a port that shares the kernel's addresses: routes and neighbours are the kernel's, which also answers ARP and
/// ping. The router holds UDP port 4791, so that the kernel does not answer RoCE with "port unreachable", and throws
/// std::runtime_error if something else has it.
std::unique_ptr<control::Router> make_kernel_router(const std::string& interface, const std::vector<Subnet>& subnets);

}  // namespace uroce::host
