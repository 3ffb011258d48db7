#include "topology_reader.hpp"

#include <fmt/format.h>

#include <set>

#include <uroce/fabric/hpcc_topology.hpp>
#include <uroce/fabric/routes.hpp>
#include <uroce/fabric/shapes.hpp>
#include <uroce/fabric/switch_reader.hpp>
#include <uroce/options/endpoint_settings.hpp>
#include <uroce/pcap/capture_path.hpp>
#include <uroce/settings/table_reader.hpp>

namespace uroce::fabric {
namespace {

using settings::TableReader;

enum class Shape : std::uint8_t { star, leaf_spine, fat_tree, dragonfly, links, file };
const std::vector<std::string_view> shape_names{"star", "leaf-spine", "fat-tree", "dragonfly", "links", "file"};
constexpr std::array<std::pair<std::string_view, Shape>, 8> keys_of_one_shape{{{"leaves", Shape::leaf_spine},
                                                                               {"rails", Shape::leaf_spine},
                                                                               {"file", Shape::file},
                                                                               {"spines", Shape::leaf_spine},
                                                                               {"radix", Shape::fat_tree},
                                                                               {"groups", Shape::dragonfly},
                                                                               {"routers", Shape::dragonfly},
                                                                               {"switches", Shape::links}}};
constexpr std::size_t max_routes = 4096;
const auto cable_delay = duration_up_to(std::chrono::seconds(1), "1s");

std::string parse_name(std::string_view text) {
  const auto allowed = [](unsigned char letter) { return std::isalnum(letter) != 0 || letter == '_' || letter == '-'; };
  if (text.empty() || text.size() > 64 || !std::ranges::all_of(text, allowed))
    throw std::invalid_argument(
        fmt::format("\"{}\" is no name; use up to 64 letters, digits, - and _", printable(text)));
  return std::string(text);
}

double parse_round_trips(std::string_view text) {
  const std::string digits(text);
  char* end = nullptr;
  const double factor = std::strtod(digits.c_str(), &end);
  if (*end != '\0' || !(factor >= 0.1) || factor > 1000) throw std::invalid_argument("give a number from 0.1 to 1000");
  return factor;
}

/// A list of names, or a number of nodes to be named after `prefix`.
void read_nodes(const TableReader& fabric, std::string_view key, std::string_view prefix, std::size_t most,
                Topology& topology) {
  fabric.require_key(key, R"(["a", "b"])");
  std::vector<std::string> names = fabric.list(key, parse_name);
  if (names.size() == 1 && std::isdigit(names[0][0]) != 0) {
    names.resize(fabric.list(key, settings::integer(1, most))[0]);
    for (std::size_t index = 0; index < names.size(); ++index) names[index] = fmt::format("{}{}", prefix, index);
  }
  if (names.empty() || names.size() > most)
    fabric.fail(key, fmt::format("there are {}; give from 1 to {}, the limit", names.size(), most));
  for (const std::string& name : names) {
    if (std::ranges::count(topology.names, name) != 0)
      fabric.fail(key, fmt::format("\"{}\" is used twice; give each host and switch its own name", name));
    topology.names.push_back(name);
  }
}

Topology read_regular(const TableReader& fabric, Shape shape, std::size_t ports, const Cabling& cabling) {
  if (ports == 0) fabric.require_key("hosts", "4");
  const std::size_t hosts = fabric.get("hosts", settings::integer(1, max_hosts)).value_or(ports);
  const auto count = [&](std::string_view key, std::size_t otherwise) {
    return fabric.get(key, settings::integer(1, max_switches)).value_or(otherwise);
  };
  const std::size_t rails = count("rails", 1);
  const std::array sizes{count("leaves", std::max<std::size_t>(rails, 2)), count("spines", 2),
                         count("radix", fat_tree_radix(hosts)), count("groups", 3), count("routers", 2)};
  try {
    if (shape == Shape::leaf_spine) return rail_optimised(hosts, rails, sizes[0], sizes[1], cabling);
    if (shape == Shape::fat_tree) return fat_tree(hosts, sizes[2], cabling);
    return shape == Shape::dragonfly ? dragonfly(hosts, sizes[3], sizes[4], cabling) : star(hosts, cabling);
  } catch (const std::invalid_argument& error) {
    const auto* blamed =
        std::ranges::find_if(keys_of_one_shape, [&](const auto& key) { return fabric.has(key.first); });
    fabric.fail(blamed != keys_of_one_shape.end() ? blamed->first : "hosts", error.what());
  }
}

/// Two keys whose times take turns.
void read_changes(const TableReader& table, std::array<std::string_view, 2> keys,
                  std::array<Cable::Change::Kind, 2> kinds, std::string_view rule, Cable& cable) {
  const std::array times{table.list(keys[0], parse_duration), table.list(keys[1], parse_duration)};
  for (std::size_t index = 0; index < times[0].size() + times[1].size(); ++index) {
    const std::size_t turn = index % 2;
    if (index / 2 >= times[turn].size() || (index != 0 && times[turn][index / 2] <= cable.changes.back().at))
      table.fail(keys[times[1].empty() ? 0 : turn], fmt::format("{}; give the times in that order", rule));
    cable.changes.push_back({times[turn][index / 2], kinds[turn]});
  }
}

void read_cable(const TableReader& table, Cable& cable) {
  cable.bits_per_second = table.get("rate", settings::parse_line_rate).value_or(cable.bits_per_second);
  cable.delay = table.get("delay", cable_delay).value_or(cable.delay);
  cable.loss = table.get("loss", parse_probability).value_or(cable.loss);
  cable.capture = table.get("capture", parse_capture_path).value_or(cable.capture);
  using enum Cable::Change::Kind;
  read_changes(table, {"fail_at", "return_at"}, {fail, restore},
               "a link fails first, and then returns and fails in turn", cable);
  read_changes(table, {"degrade_at", "recover_at"}, {degrade, recover},
               "a link degrades first, and then recovers and degrades in turn", cable);
  if (table.has("degraded_rate"))
    cable.degraded_bits_per_second = table.get("degraded_rate", settings::parse_line_rate);
  if (table.has("degraded_loss")) cable.degraded_loss = table.get("degraded_loss", parse_probability);
  if (table.has("degraded_rate") || table.has("degraded_loss"))
    table.require_key("degrade_at", "\"1ms\"");
  else if (table.has("degrade_at"))
    table.fail("degrade_at", R"(say what changes, with "degraded_rate" or "degraded_loss")");
}

Cable& add_cable(const TableReader& link, const Cabling& cabling, Topology& topology) {
  link.require_key("ends", R"(["h0", "s0"])");
  const std::vector<NodeId> ends = link.list("ends", [&](std::string_view name) { return topology.find_node(name); });
  if (ends.size() != 2 || ends[0] == ends[1] || topology.is_host(std::max(ends[0], ends[1])))
    link.fail("ends", "name two switches, or a host and a switch");
  const NodeId lower = std::min(ends[0], ends[1]);
  if (topology.is_host(lower) && topology.port_of_host(lower) != no_port)
    link.fail("ends", fmt::format("host {} has a link already, and can have only one", topology.names[lower]));
  Cable& cable = join(topology, ends[0], ends[1], topology.is_host(lower) ? cabling.to_host : cabling.between_switches);
  cable.name = link.get("name", parse_name).value_or(cable.name);
  return cable;
}

void check_reach(const TableReader& fabric, const std::vector<TableReader>& links, const Topology& topology) {
  for (NodeId host = 0; host < topology.host_count; ++host)
    if (topology.port_of_host(host) == no_port)
      fabric.fail("hosts", fmt::format("host {} has no route; give it a [[fabric.link]]", topology.names[host]));
  const Routes routes(topology);
  if (const std::optional<NodeId> host = routes.unreachable_host())
    links[routes.port_to(*host) / 2].fail("ends", fmt::format("host {} has no route to {}; link their switches",
                                                              topology.names[*host], topology.names[0]));
}

Topology read_topology_file(const TableReader& fabric) {
  for (const std::string_view key : {"hosts", "rate", "delay", "uplink_rate", "uplink_delay"})
    if (fabric.has(key)) fabric.fail(key, R"(the "file" says that; leave this out)");
  const auto read = [&](std::string_view name) {
    return parse_hpcc_topology(settings::read_named_text(fabric.path_of(name)), fabric.path_of(name));
  };
  return fabric.require("file", read, "\"topology.txt\"");
}

Topology read_listed(const TableReader& fabric, const std::vector<TableReader>& links, const Cabling& cabling) {
  Topology topology;
  read_nodes(fabric, "hosts", "h", max_hosts, topology);
  topology.host_count = topology.names.size();
  read_nodes(fabric, "switches", "s", max_switches, topology);
  std::set<std::string> names;
  for (const TableReader& link : links) {
    Cable& cable = add_cable(link, cabling, topology);
    if (!names.insert(cable.name).second)
      link.fail("name", fmt::format("there is a link \"{}\" already; give this one a name of its own", cable.name));
    read_cable(link, cable);
  }
  check_reach(fabric, links, topology);
  return topology;
}

void change_cable(const TableReader& link, Topology& topology) {
  if (link.has("ends")) link.fail("ends", R"(only topology = "links" takes new links; pick one, as in name = "h0-s0")");
  const auto find = [&](std::string_view name) { return topology.find_cable(name); };
  read_cable(link, topology.cables[link.require("name", find, fmt::format("\"{}\"", topology.cables[0].name))]);
}

StaticRoute read_route(const TableReader& route, const Topology& topology) {
  const auto node = [&](std::string_view name) { return topology.find_node(name); };
  const NodeId at = route.require("at", node, R"("s0")");
  const NodeId host = route.require("to", [&](std::string_view name) { return topology.find_host(name); }, R"("h2")");
  const NodeId via = route.require("via", node, R"("s1")");
  if (!topology.is_host(at) && !topology.is_host(via))
    for (PortId port = 0; port < topology.port_count(); ++port)
      if (topology.node_at(port) == at && topology.node_at(far_end(port)) == via) return {host, port};
  route.fail("via",
             fmt::format("{} and {} must be switches that share a link", topology.names[at], topology.names[via]));
}

Shape read_shape(const TableReader& fabric) {
  Shape implied = fabric.has("switches") ? Shape::links : Shape::star;
  if (fabric.has("file")) implied = Shape::file;
  const auto chosen = fabric.get("topology", settings::choice(shape_names));
  const Shape shape = chosen ? static_cast<Shape>(*chosen) : implied;
  for (const auto& [key, owner] : keys_of_one_shape)
    if (fabric.has(key) && owner != shape)
      fabric.fail(key, fmt::format("it belongs to topology = \"{}\"", shape_names[static_cast<std::size_t>(owner)]));
  return shape;
}

Cabling read_cabling(const TableReader& fabric) {
  Cable host;
  host.bits_per_second = fabric.get("rate", settings::parse_line_rate).value_or(host.bits_per_second);
  host.delay = fabric.get("delay", cable_delay).value_or(host.delay);
  return {host,
          {.bits_per_second = fabric.get("uplink_rate", settings::parse_line_rate).value_or(host.bits_per_second),
           .delay = fabric.get("uplink_delay", cable_delay).value_or(host.delay)}};
}

}  // namespace

std::vector<std::string_view> cable_keys(std::vector<std::string_view> others) {
  others.insert(others.end(), {"rate", "delay", "loss", "capture", "fail_at", "return_at", "degrade_at", "recover_at",
                               "degraded_rate", "degraded_loss"});
  return others;
}

Topology read_topology(const TableReader& parent, std::span<const TableReader> ports) {
  TableReader::Keys keys = switch_keys({"topology", "hosts", "rate", "delay", "uplink_rate", "uplink_delay", "loss",
                                        "window_round_trips", "ipv6", "link", "route"});
  for (const auto& [key, owner] : keys_of_one_shape) keys.push_back(key);
  const TableReader fabric = parent.table("fabric", keys);
  const Shape shape = read_shape(fabric);
  const Cabling cabling = read_cabling(fabric);
  const std::vector<TableReader> links = fabric.tables("link", cable_keys({"name", "ends"}), max_cables);
  Topology topology;
  if (shape == Shape::file)
    topology = read_topology_file(fabric);
  else
    topology = shape == Shape::links ? read_listed(fabric, links, cabling)
                                     : read_regular(fabric, shape, ports.size(), cabling);
  if (shape != Shape::links)
    for (const TableReader& link : links) change_cable(link, topology);

  if (!ports.empty() && ports.size() != topology.host_count)
    fabric.fail("hosts", fmt::format("there are {} hosts and {} ports; give each host one [[port]]",
                                     topology.host_count, ports.size()));
  for (NodeId host = 0; host < ports.size(); ++host)
    read_cable(ports[host], topology.cables[topology.port_of_host(host) / 2]);
  for (const TableReader& route : fabric.tables("route", {"at", "to", "via"}, max_routes))
    topology.routes.push_back(read_route(route, topology));

  topology.loss = fabric.get("loss", parse_probability).value_or(0);
  topology.window_round_trips =
      fabric.get("window_round_trips", parse_round_trips).value_or(topology.window_round_trips);
  topology.ipv6 = fabric.flag("ipv6");
  read_switches(fabric, topology);
  return topology;
}

Topology parse_topology(std::string_view text) {
  try {
    const toml::table table = toml::parse(text);
    return read_topology(TableReader(table, "topology", "the text", {"fabric"}));
  } catch (const toml::parse_error& error) {
    throw std::invalid_argument(fmt::format("topology:{}: {}", error.source().begin.line, error.description()));
  }
}

}  // namespace uroce::fabric
