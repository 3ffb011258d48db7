#pragma once

#include <uroce/daemon/config.hpp>

namespace uroce::daemon {

/// Serves until SIGTERM or SIGINT, then disconnects peers and flushes files. Throws std::invalid_argument for a
/// configuration that cannot work on this port, and std::runtime_error for any other failure.
void run_daemon(Config config);

}  // namespace uroce::daemon
