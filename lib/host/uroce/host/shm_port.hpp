#pragma once

#include <memory>
#include <string>

#include <uroce/link/link.hpp>

namespace uroce::host {

/// The link `shm:NAME`, which joins two processes of one lcore each. It notices in `receive` that the peer has come or
/// gone.
std::unique_ptr<Link> open_shm(const std::string& name, const MacAddress& mac);

}  // namespace uroce::host
