#pragma once

#include <uroce/monitor/daemon_client.hpp>

namespace uroce::monitor {

/// What `uroce status` shows. The lines hold the daemon's own text, so print them through `printable`.
std::vector<std::string> status_lines(const Json& status);

}  // namespace uroce::monitor
