#pragma once

#include <memory>
#include <string>

#include "shared_port.hpp"

namespace uroce::dpdk {

/// Shared memory with the one other process that opens `name`. Either may start first, die and come back.
std::shared_ptr<SharedPort> open_memif(const std::string& name, const MacAddress& mac, std::size_t lcores);

}  // namespace uroce::dpdk
