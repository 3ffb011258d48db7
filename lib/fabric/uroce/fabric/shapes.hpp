#pragma once

#include <uroce/fabric/topology.hpp>

// The regular topologies. Hosts are h0, h1 and so on, and fill one switch after another. Each function throws
// std::invalid_argument for a topology past the limits, before it has grown past them.
namespace uroce::fabric {

/// What the cables are copied from.
struct Cabling {
  Cable to_host{};
  Cable between_switches{};
};

/// One switch, s0.
Topology star(std::size_t hosts, const Cabling& cabling = {});
/// Every leaf (leaf0...) has a cable to every spine (spine0...).
Topology leaf_spine(std::size_t hosts, std::size_t leaves, std::size_t spines, const Cabling& cabling = {});
/// The same for servers of `rails` hosts each, in which hosts at the same place in their servers share a leaf.
Topology rail_optimised(std::size_t hosts, std::size_t rails, std::size_t leaves, std::size_t spines,
                        const Cabling& cabling = {});
/// Three tiers (edge0..., agg0..., core0...) of switches with `radix` ports, and only the pods that the hosts need.
Topology fat_tree(std::size_t hosts, std::size_t radix, const Cabling& cabling = {});
/// The least radix that has room.
std::size_t fat_tree_radix(std::size_t hosts);
/// The routers of a group (g0r0...) are all joined, and each pair of groups has one cable.
Topology dragonfly(std::size_t hosts, std::size_t groups, std::size_t routers, const Cabling& cabling = {});

/// Adds a copy of `model`, named after its ends.
Cable& join(Topology& topology, NodeId from, NodeId to, const Cable& model);

}  // namespace uroce::fabric
