#include "routes.hpp"

#include <stdexcept>

namespace uroce::fabric {

Routes::Routes(const Topology& topology)
    : topology_(topology),
      last_ports_(topology.host_count, no_port),
      trunks_(topology.names.size()),
      up_(topology.cables.size(), 1),
      trees_(topology.names.size()) {
  for (PortId port = 0; port < topology.port_count(); ++port) {
    const NodeId peer = topology.node_at(far_end(port));
    if (topology.is_host(topology.node_at(port))) continue;
    if (topology.is_host(peer))
      last_ports_[peer] = port;
    else
      trunks_[topology.node_at(port)].push_back(port);
  }
  for (const PortId port : last_ports_) {
    if (port == no_port) throw std::invalid_argument("every host needs a link to a switch");
    last_switches_.push_back(topology.node_at(port));
  }
  for (const auto& [host, port] : topology.routes) static_[{topology.node_at(port), host}] = port;
}

Routes::Choice Routes::choose(NodeId at, NodeId host) {
  const NodeId root = last_switches_[host];
  if (at == root) return {{&last_ports_[host], 1}};
  if (const auto fixed = static_.find({at, host}); fixed != static_.end() && is_up(fixed->second))
    return {{&fixed->second, 1}};
  std::optional<Tree>& tree = trees_[root];
  if (!tree) tree = tree_to(root);
  return {tree->ways_from(at), tree->entries[at].turn++};
}

Routes::Tree Routes::tree_to(NodeId root) const {
  Tree tree{{root}, std::vector<Tree::Entry>(trunks_.size()), {}};
  std::vector<std::uint32_t> hops(trunks_.size(), UINT32_MAX);
  hops[root] = 0;
  for (std::size_t done = 0; done < tree.nearest_first.size(); ++done) {
    const NodeId node = tree.nearest_first[done];
    const auto first = static_cast<std::uint32_t>(tree.ports.size());
    for (const PortId port : trunks_[node]) {
      const NodeId peer = topology_.node_at(far_end(port));
      if (!is_up(port)) continue;
      if (hops[peer] < hops[node]) tree.ports.push_back(port);
      if (hops[peer] != UINT32_MAX) continue;
      hops[peer] = hops[node] + 1;
      tree.nearest_first.push_back(peer);
    }
    // The turns start apart, so that packets for different roots do not all take the first way together.
    tree.entries[node] = {first, static_cast<std::uint32_t>(tree.ports.size() - first), root};
  }
  return tree;
}

std::optional<NodeId> Routes::unreachable_host() const {
  const Tree tree = tree_to(switch_of(0));
  for (NodeId host = 0; host < topology_.host_count; ++host)
    if (switch_of(host) != switch_of(0) && tree.ways_from(switch_of(host)).empty()) return host;
  return std::nullopt;
}

void Routes::set_up(std::size_t cable, bool up) {
  up_[cable] = up ? 1 : 0;
  for (std::optional<Tree>& tree : trees_) tree.reset();
}

}  // namespace uroce::fabric
