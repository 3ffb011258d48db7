#pragma once

#include <string_view>

// The daemon's log, on standard error. A thread of its own writes it, so that a slow reader cannot stall an lcore.
namespace uroce::daemon::log {

/// Starts that thread, which inherits the caller's CPUs.
void start();
/// Writes what is left.
void finish();

void info(std::string_view line);
void error(std::string_view line);
/// For lines that a peer can trigger. They are rate-limited: beyond a few a second, they are only counted.
void about_peer(std::string_view line);

}  // namespace uroce::daemon::log
