#pragma once

#include <memory>
#include <string>

#include <uroce/link/link.hpp>

namespace uroce::dpdk {

/// A kernel interface, shared with the kernel through DPDK's af_packet driver.
std::unique_ptr<Link> open_iface(const std::string& name);

}  // namespace uroce::dpdk
