#pragma once

#include <functional>

#include <uroce/results/run_result.hpp>
#include <uroce/scenario/scenario.hpp>
#include <uroce/testbed/control_connection.hpp>

namespace uroce::testbed {

/// Is called with the results so far while a run goes on.
using Watcher = std::function<void(const results::RunResult&)>;

/// What a program brings to a testbed.
struct Session {
  /// One after another, until one is interrupted or loses a host.
  std::vector<const scenario::Run*> runs{};
  /// In a process of its own: opens the host's device, and runs a `HostAgent` on it. A local host is given its link.
  std::function<void(const scenario::Run&, std::uint32_t host, ControlConnection& leader, const std::string& link)>
      be_host{};
  std::function<bool()> stop_requested{};
  /// With an empty watcher, the hosts are not asked for figures during the run.
  std::function<Watcher(const scenario::Run&)> watcher_for = [](const scenario::Run&) { return Watcher(); };
};

/// Of the first runs of a session.
using Results = std::vector<results::RunResult>;

}  // namespace uroce::testbed
