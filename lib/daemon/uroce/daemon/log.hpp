#pragma once

#include <string_view>

#include <uroce/wire/address.hpp>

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

/// One line of the access log.
struct AccessRecord {
  IpAddress peer{};
  /// "region", "ls", "nvme", "bench" or "fixed".
  std::string_view service{};
  /// The region or the subsystem.
  std::string_view target{};
  /// An NVMe host's NQN.
  std::string_view host{};
  std::uint64_t read = 0;
  std::uint64_t written = 0;
  std::string_view result{};
};
/// These have a wider limit of their own. A refusal counts as `about_peer`, because anybody can cause one.
void access(const AccessRecord& record);

}  // namespace uroce::daemon::log
