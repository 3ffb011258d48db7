#include <limits>
#include <map>

#include <uroce/fabric/routes.hpp>
#include <uroce/fabric/sizing.hpp>
#include <uroce/wire/headers.hpp>

#include "keys.hpp"

namespace uroce::scenario {
namespace {

/// In nanoseconds, and nanoseconds for each byte.
struct PathCost {
  PathCost with(const fabric::Cable& cable, Duration latency) const {
    const double of_cable = 8e9 / cable.bits_per_second;
    return {delay + static_cast<double>((cable.delay + latency).count()), all_links + of_cable,
            std::max(slowest_link, of_cable)};
  }

  double delay = 0;
  double all_links = 0;
  double slowest_link = 0;
};

}  // namespace

void add_ideal_times(Run& run) {
  const fabric::Topology& topology = run.topology;
  const fabric::Routes routes(topology);
  const Duration latency = topology.switches.latency;
  const bool switches_spray = topology.switches.routing == fabric::Routing::spray ||
                              topology.switches.routing == fabric::Routing::adaptive ||
                              topology.switches.mode == fabric::Mode::scheduled;
  const auto header_bytes = static_cast<double>(
      wire::ethernet_bytes + (run.vlan.tagged() ? wire::vlan_tag_bytes : 0) + wire::bth_bytes + wire::icrc_bytes +
      wire::bth_offset(topology.uses_ipv6() ? wire::Encapsulation::ipv6 : wire::Encapsulation::ipv4) +
      fabric::frame_overhead_bytes);

  std::map<fabric::NodeId, std::vector<flows::Flow*>> by_last_switch;
  for (flows::Flow& flow : run.plan.flows)
    if (run.plan.groups[flow.group].kind == flows::Group::Kind::flow)
      by_last_switch[routes.switch_of(flow.destination)].push_back(&flow);
  for (const auto& [last, flows] : by_last_switch) {
    const fabric::Routes::Tree tree = routes.tree_to(last);
    std::vector<PathCost> costs(topology.names.size());
    // What all ways from a switch carry together, at most.
    std::vector<double> capacities(topology.names.size());
    capacities[last] = std::numeric_limits<double>::infinity();
    for (const fabric::NodeId node : tree.nearest_first)
      for (const fabric::PortId port : tree.ways_from(node)) {
        const fabric::NodeId next = topology.node_at(fabric::far_end(port));
        capacities[node] += std::min(topology.cable_at(port).bits_per_second, capacities[next]);
        const PathCost cost = costs[next].with(topology.cable_at(port), latency);
        if (costs[node].all_links == 0 || cost.all_links < costs[node].all_links) costs[node] = cost;
      }
    for (flows::Flow* flow : flows) {
      PathCost between = costs[routes.switch_of(flow->source)];
      if (switches_spray || run.plan.groups[flow->group].load.transport == QpType::mrc)
        between.slowest_link = 8e9 / capacities[routes.switch_of(flow->source)];
      const PathCost cost = between.with(topology.cable_at(routes.port_to(flow->source)), latency)
                                .with(topology.cable_at(routes.port_to(flow->destination)), {});
      flow->ideal = {static_cast<float>(2 * cost.delay + header_bytes * cost.all_links),
                     static_cast<float>(cost.slowest_link), static_cast<float>(cost.all_links - cost.slowest_link),
                     static_cast<float>(header_bytes)};
    }
  }
}

}  // namespace uroce::scenario
