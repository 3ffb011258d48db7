#pragma once

#include <uroce/daemon/context.hpp>

namespace uroce::daemon {

/// For `uroce ls`: the regions and namespaces that this address may reach, as JSON.
std::string listing_for(const IpAddress& peer, const Settings& settings);

}  // namespace uroce::daemon
