#include "shapes.hpp"

#include <fmt/format.h>

#include <stdexcept>

namespace uroce::fabric {
namespace {

constexpr std::size_t groups_of(std::size_t count, std::size_t size) { return (count + size - 1) / size; }

void check_limit(std::size_t count, std::size_t limit, std::string_view what) {
  if (count > limit)
    throw std::invalid_argument(
        fmt::format("the topology has more than {} {}, the limit; make it smaller", limit, what));
}

/// Returns the first.
NodeId add_nodes(Topology& topology, std::string_view prefix, std::size_t count) {
  check_limit(topology.names.size() + count - topology.host_count, max_switches, "switches");
  const NodeId first = topology.names.size();
  for (std::size_t index = 0; index < count; ++index) topology.names.push_back(fmt::format("{}{}", prefix, index));
  return first;
}

Topology with_hosts(std::size_t hosts) {
  check_limit(hosts, max_hosts, "hosts");
  Topology topology{.host_count = hosts};
  add_nodes(topology, "h", hosts);
  return topology;
}

/// To the switches that were added first.
void plug_in_hosts(Topology& topology, std::size_t per_switch, const Cabling& cabling) {
  for (NodeId host = 0; host < topology.host_count; ++host)
    join(topology, host, topology.host_count + host / per_switch, cabling.to_host);
}

}  // namespace

Cable& join(Topology& topology, NodeId from, NodeId to, const Cable& model) {
  check_limit(topology.cables.size() + 1, max_cables, "links");
  Cable& cable = topology.cables.emplace_back(model);
  cable.name = fmt::format("{}-{}", topology.names[from], topology.names[to]);
  cable.ends = {from, to};
  return cable;
}

Topology star(std::size_t hosts, const Cabling& cabling) {
  Topology topology = with_hosts(hosts);
  add_nodes(topology, "s", 1);
  plug_in_hosts(topology, hosts, cabling);
  return topology;
}

Topology leaf_spine(std::size_t hosts, std::size_t leaves, std::size_t spines, const Cabling& cabling) {
  Topology topology = with_hosts(hosts);
  const NodeId first_leaf = add_nodes(topology, "leaf", leaves);
  const NodeId first_spine = add_nodes(topology, "spine", spines);
  plug_in_hosts(topology, groups_of(hosts, leaves), cabling);
  for (std::size_t leaf = 0; leaf < leaves; ++leaf)
    for (std::size_t spine = 0; spine < spines; ++spine)
      join(topology, first_leaf + leaf, first_spine + spine, cabling.between_switches);
  return topology;
}

Topology rail_optimised(std::size_t hosts, std::size_t rails, std::size_t leaves, std::size_t spines,
                        const Cabling& cabling) {
  if (leaves % rails != 0)
    throw std::invalid_argument(
        fmt::format("each of the {} rails needs as many leaves; give a multiple of that", rails));
  Topology topology = leaf_spine(hosts, leaves, spines, cabling);
  const std::size_t servers_per_leaf = groups_of(groups_of(hosts, rails), leaves / rails);
  for (NodeId host = 0; host < hosts; ++host) {
    Cable& cable = topology.cables[host];
    cable.ends[1] = hosts + host / rails / servers_per_leaf * rails + host % rails;
    cable.name = fmt::format("{}-{}", topology.names[host], topology.names[cable.ends[1]]);
  }
  return topology;
}

std::size_t fat_tree_radix(std::size_t hosts) {
  std::size_t radix = 4;
  while (radix * radix * radix / 4 < hosts) radix += 2;
  return radix;
}

Topology fat_tree(std::size_t hosts, std::size_t radix, const Cabling& cabling) {
  Topology topology = with_hosts(hosts);
  if (radix % 2 != 0 || radix < fat_tree_radix(hosts))
    throw std::invalid_argument(
        fmt::format("a fat tree of {} hosts needs an even radix of at least {}", hosts, fat_tree_radix(hosts)));
  const std::size_t half = radix / 2;
  const std::size_t pods = groups_of(hosts, half * half);
  const NodeId first_edge = add_nodes(topology, "edge", pods * half);
  const NodeId first_aggregator = add_nodes(topology, "agg", pods * half);
  const NodeId first_core = add_nodes(topology, "core", pods > 1 ? half * half : 0);
  plug_in_hosts(topology, half, cabling);
  for (std::size_t index = 0; index < pods * half; ++index)
    for (std::size_t uplink = 0; uplink < half; ++uplink) {
      join(topology, first_edge + index, first_aggregator + index / half * half + uplink, cabling.between_switches);
      if (pods > 1)
        join(topology, first_aggregator + index, first_core + index % half * half + uplink, cabling.between_switches);
    }
  return topology;
}

Topology dragonfly(std::size_t hosts, std::size_t groups, std::size_t routers, const Cabling& cabling) {
  Topology topology = with_hosts(hosts);
  for (std::size_t group = 0; group < groups; ++group) add_nodes(topology, fmt::format("g{}r", group), routers);
  plug_in_hosts(topology, groups_of(hosts, groups * routers), cabling);
  const auto router = [&](std::size_t in, std::size_t place) { return hosts + in * routers + place % routers; };
  for (std::size_t group = 0; group < groups; ++group) {
    for (std::size_t from = 0; from < routers; ++from)
      for (std::size_t to = from + 1; to < routers; ++to)
        join(topology, router(group, from), router(group, to), cabling.between_switches);
    // A group deals its cables to the other groups among its routers.
    for (std::size_t other = group + 1; other < groups; ++other)
      join(topology, router(group, other - 1), router(other, group), cabling.between_switches);
  }
  return topology;
}

}  // namespace uroce::fabric
