#include "local_run.hpp"

#include <fmt/format.h>

#include <deque>

#include <uroce/base/entropy.hpp>

#include "coordinator.hpp"
#include "host_process.hpp"
#include "switch_thread.hpp"

namespace uroce::testbed {
namespace {

/// Returns whether another run may follow.
bool run_one_locally(const Session& session, const scenario::Run& run, Results& results) {
  const bool is_direct = run.plan.hosts.size() == 2 && !run.has_fabric;
  const std::string stem = fmt::format("own-{}-{:08x}", getpid(), system_entropy()());
  // It outlasts the hosts, so that they can close their connections.
  std::optional<SwitchThread> fabric;
  std::deque<HostProcess> hosts;
  std::vector<std::string> links;
  std::vector<ControlConnection*> connections;
  for (std::uint32_t host = 0; host < run.plan.hosts.size(); ++host) {
    const std::string& link = links.emplace_back(is_direct ? stem : fmt::format("{}-{}", stem, host));
    connections.push_back(
        &hosts.emplace_back([&](ControlConnection& leader) { session.be_host(run, host, leader, link); }));
  }

  Coordinator::Hooks hooks{session.stop_requested, session.watcher_for(run)};
  if (!is_direct) {
    fabric.emplace(run, links);
    hooks.on_start = [&] { fabric->start(); };
    hooks.complete = [&](results::RunResult& result) { fabric->report(result); };
  }
  Coordinator coordinator(run.plan, connections, "local processes", hooks);
  results.push_back(coordinator.run());
  return coordinator.ended_well();
}

}  // namespace

Results run_locally(const Session& session) {
  Results results;
  for (const scenario::Run* run : session.runs)
    if (!run_one_locally(session, *run, results)) break;
  return results;
}

}  // namespace uroce::testbed
