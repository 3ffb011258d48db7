#include "hpcc_topology.hpp"

#include <fmt/format.h>

#include <set>

#include <uroce/fabric/routes.hpp>
#include <uroce/fabric/shapes.hpp>
#include <uroce/fabric/switch_reader.hpp>
#include <uroce/options/endpoint_settings.hpp>
#include <uroce/settings/word_reader.hpp>

namespace uroce::fabric {
namespace {

std::size_t take_number(settings::WordReader& words, std::string_view what, std::size_t least, std::size_t most) {
  return check_range(what, parse_integer(words.take(what)), least, most);
}

/// Returns the node of each ID. Hosts come first in a topology, wherever their IDs are.
std::vector<NodeId> read_hpcc_nodes(settings::WordReader& words, std::size_t nodes, std::size_t switches,
                                    Topology& topology) {
  std::set<std::size_t> switch_ids;
  while (switch_ids.size() < switches)
    if (!switch_ids.insert(take_number(words, "a switch's ID", 0, nodes - 1)).second)
      throw std::invalid_argument("a switch's ID is listed twice; check the number of switches on the first line");
  topology.host_count = check_range("the number of hosts", nodes - switches, 1, max_hosts);
  std::vector<NodeId> by_id(nodes);
  for (const bool is_switch : {false, true})
    for (std::size_t id = 0; id < nodes; ++id)
      if (switch_ids.contains(id) == is_switch) {
        by_id[id] = topology.names.size();
        topology.names.push_back(fmt::format("{}{}", is_switch ? 's' : 'h', id));
      }
  return by_id;
}

Topology read_hpcc_topology(settings::WordReader& words) {
  const std::size_t nodes = take_number(words, "the number of nodes", 2, max_hosts + max_switches);
  const std::size_t switches = take_number(words, "the number of switches", 1, std::min(nodes - 1, max_switches));
  const std::size_t links = take_number(words, "the number of links", 1, max_cables);
  Topology topology;
  const std::vector<NodeId> by_id = read_hpcc_nodes(words, nodes, switches, topology);
  std::vector<bool> is_linked(topology.host_count);
  for (std::size_t link = 0; link < links; ++link) {
    const NodeId from = by_id[take_number(words, "a link's first node", 0, nodes - 1)];
    const NodeId to = by_id[take_number(words, "a link's second node", 0, nodes - 1)];
    const auto [lower, higher] = std::minmax(from, to);
    if (from == to || topology.is_host(higher))
      throw std::invalid_argument("a link joins two switches, or a host and a switch");
    if (topology.is_host(lower) && is_linked[lower])
      throw std::invalid_argument(
          fmt::format("host {} has a link already, and can have only one", topology.names[lower]));
    if (topology.is_host(lower)) is_linked[lower] = true;
    join(topology, from, to,
         {.bits_per_second = settings::parse_line_rate(words.take("a link's rate")),
          .delay = duration_up_to(std::chrono::seconds(1), "1s")(words.take("a link's delay")),
          .loss = parse_probability(words.take("a link's loss"))});
  }
  if (const auto alone = std::ranges::find(is_linked, false); alone != is_linked.end())
    throw std::invalid_argument(fmt::format("host {} has no link; check the numbers on the first line",
                                            topology.names[alone - is_linked.begin()]));
  if (const std::optional<NodeId> host = Routes(topology).unreachable_host())
    throw std::invalid_argument(
        fmt::format("host {} has no route to {}; link their switches", topology.names[*host], topology.names[0]));
  return topology;
}

}  // namespace

Topology parse_hpcc_topology(std::string_view text, const std::string& file) {
  Topology topology = settings::WordReader::read(text, file, read_hpcc_topology);
  topology.file = file;
  return topology;
}

}  // namespace uroce::fabric
