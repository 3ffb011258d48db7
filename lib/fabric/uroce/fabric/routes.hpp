#pragma once

#include <map>
#include <span>

#include <uroce/fabric/topology.hpp>

namespace uroce::fabric {

/// The shortest paths over the cables that are up, worked out when they are first needed.
class Routes {
 public:
  /// The ways from every switch to one.
  struct Tree {
    struct Entry {
      std::uint32_t first = 0;
      std::uint32_t count = 0;
      std::uint32_t turn = 0;
    };

    std::span<const PortId> ways_from(NodeId node) const {
      return std::span(ports).subspan(entries[node].first, entries[node].count);
    }

    /// Those that have a way, and the root.
    std::vector<NodeId> nearest_first;
    std::vector<Entry> entries;
    std::vector<PortId> ports;
  };

  struct Choice {
    /// Empty if there is no way.
    std::span<const PortId> ports{};
    /// Counts the choices made among them.
    std::uint32_t turn = 0;
  };

  /// The topology must outlive it. Throws std::invalid_argument unless each host has a cable to a switch.
  explicit Routes(const Topology& topology);

  /// The switch's end of the host's cable.
  PortId port_to(NodeId host) const { return last_ports_[host]; }
  NodeId switch_of(NodeId host) const { return last_switches_[host]; }
  Choice choose(NodeId at, NodeId host);
  Tree tree_to(NodeId root) const;
  /// One that the first host has no way to.
  std::optional<NodeId> unreachable_host() const;

  bool is_up(PortId port) const { return up_[port / 2] != 0; }
  void set_up(std::size_t cable, bool up);

 private:
  const Topology& topology_;
  std::vector<PortId> last_ports_;
  std::vector<NodeId> last_switches_;
  /// By node: its ports to other switches.
  std::vector<std::vector<PortId>> trunks_;
  std::vector<std::uint8_t> up_;
  std::map<std::pair<NodeId, NodeId>, PortId> static_;
  /// By root.
  std::vector<std::optional<Tree>> trees_;
};

}  // namespace uroce::fabric
