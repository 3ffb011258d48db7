#pragma once

#include <memory>
#include <string>

#include <uroce/link/link.hpp>

namespace uroce::dpdk {

/// Shared memory with the one other process that opens `name`. Either may start first, die and come back.
std::unique_ptr<Link> open_memif(const std::string& name, const MacAddress& mac);

}  // namespace uroce::dpdk
