#include "preflight.hpp"

#include <set>

#include <uroce/wire/packet.hpp>

namespace uroce::runners {
namespace {

flows::Group probes_for(const flows::Group& group) {
  flows::Group probes{.name = group.name, .connection = group.connection};
  // As congestion control would make them.
  PathOptions& path = probes.connection.path;
  const bool is_controlled = !group.connection.congestion || group.connection.congestion->uses_ecn();
  if (is_controlled && (path.traffic_class & wire::ecn_mask) == 0) path.traffic_class |= wire::ecn_capable;
  return probes;
}

}  // namespace

scenario::Run preflight_of(const scenario::Run& run) {
  scenario::Run preflight{.name = "preflight",
                          .plan = {.hosts = run.plan.hosts,
                                   .seed = run.plan.seed,
                                   .port = run.plan.port,
                                   .fingerprint = ~run.plan.fingerprint,
                                   .is_preflight = true},
                          .topology = run.topology,
                          .engines = run.engines,
                          .vlan = run.vlan,
                          .devices = run.devices,
                          .has_fabric = run.has_fabric};
  for (fabric::Cable& cable : preflight.topology.cables) {
    cable.changes.clear();
    cable.capture.clear();
  }
  flows::Plan& plan = preflight.plan;
  std::ranges::transform(run.plan.groups, std::back_inserter(plan.groups), probes_for);

  std::set<std::array<std::uint32_t, 5>> probed;
  for (const flows::Flow& flow : run.plan.flows) {
    if (run.plan.groups[flow.group].target) continue;
    const ConnectOptions& options = plan.groups[flow.group].connection;
    const auto [low, high] = std::minmax(flow.source, flow.destination);
    if (probed.insert({low, high, options.path.traffic_class, options.path.priority.value_or(0), options.path_mtu})
            .second)
      plan.flows.push_back({flow.group, flow.source, flow.destination});
  }
  return preflight;
}

std::vector<results::ProbedPath> paths_found(const flows::Plan& preflight, const results::RunResult& result) {
  std::vector<results::ProbedPath> paths;
  for (const flows::Flow& flow : preflight.flows) {
    const std::uint8_t sent = preflight.groups[flow.group].connection.path.traffic_class;
    paths.push_back({flow.source, flow.destination, sent});
    paths.push_back({flow.destination, flow.source, sent});
  }
  for (results::ProbedPath& path : paths) path.error = result.error;
  const auto path_of = [&](std::uint32_t flow, bool is_reverse) -> results::ProbedPath& {
    return paths.at(2 * flow + (is_reverse ? 1 : 0));
  };
  for (const std::optional<flows::HostResult>& host : result.hosts) {
    if (!host) continue;
    for (const flows::Probe& probe : host->probes) path_of(probe.flow, probe.is_reverse).seen = probe;
    for (const flows::FlowTally& end : host->flows)
      if (!end.error.empty()) path_of(end.flow, end.is_source).error = end.error;
  }
  return paths;
}

}  // namespace uroce::runners
