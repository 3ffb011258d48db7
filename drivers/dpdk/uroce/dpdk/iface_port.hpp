#pragma once

#include <memory>
#include <string>

#include "shared_port.hpp"

namespace uroce::dpdk {

/// A kernel interface, shared with the kernel through DPDK's af_packet driver.
std::shared_ptr<SharedPort> open_iface(const std::string& name, std::size_t lcores);

}  // namespace uroce::dpdk
