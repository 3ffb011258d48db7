#include <fmt/format.h>

#include <uroce/fabric/sizing.hpp>
#include <uroce/fabric/topology_reader.hpp>
#include <uroce/options/endpoint_settings.hpp>

#include "keys.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using settings::TableReader;

TableReader::Keys engine_keys(TableReader::Keys others) {
  others.insert(others.end(), {"congestion", "pfc", "ets", "line_rate", "qp_window", "link_window"});
  return others;
}

void read_engine(const TableReader& table, EngineSettings& engine) {
  settings::read_endpoint(table, engine);
  engine.qp_window_bytes = table.get("qp_window", settings::size(4096, 1 << 30)).value_or(engine.qp_window_bytes);
  engine.link_window_bytes =
      table.get("link_window", settings::size(4096, 1ULL << 40)).value_or(engine.link_window_bytes);
  engine.has_fixed_windows |= table.has("qp_window") || table.has("link_window");
}

fabric::Topology star_of(const std::vector<TableReader>& hosts) {
  fabric::Topology star = fabric::parse_topology(fmt::format("[fabric]\nhosts = {}", hosts.empty() ? 2 : hosts.size()));
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    star.names[host] = hosts[host].require("name", parse_name, "\"left\"");
    if (star.names[host].find(',') != std::string::npos || star.names[host].find("..") != std::string::npos)
      hosts[host].fail("name", "commas and \"..\" make lists of hosts; leave them out");
    if (std::count(star.names.begin(), star.names.begin() + host, star.names[host]) != 0)
      hosts[host].fail("name", "another host has this name; rename one");
  }
  return star;
}

}  // namespace

void read_hosts_and_fabric(const TableReader& top, bool simulated, Run& run) {
  const std::vector<TableReader> hosts =
      top.tables("host", engine_keys(port_keys({"name", "port"})), fabric::max_hosts);
  run.has_fabric = top.has("fabric");
  run.knows_fabric = simulated || run.has_fabric;
  if (hosts.size() == 1 && !run.has_fabric && !top.has("storage"))
    hosts.front().fail("name", "a scenario takes two hosts or more; add a [[host]]");
  run.topology = run.has_fabric ? fabric::read_topology(top) : star_of(hosts);
  if (simulated) run.warnings = run.topology.warnings;

  const TableReader endpoint = top.table("endpoint", engine_keys({"vlan"}));
  run.vlan.id = endpoint.get("vlan", settings::integer(0, 4094)).value_or(0);
  const Duration round_trip = fabric::longest_round_trip(run.topology);
  for (fabric::NodeId host = 0; host < run.topology.host_count; ++host) {
    run.plan.hosts.push_back({run.topology.names[host]});
    run.engines.push_back(simulated ? fabric::host_settings(run.topology, run.topology.host_rate(host), round_trip)
                                    : EngineSettings{});
    read_engine(endpoint, run.engines.back());
    note_native_only_keys(endpoint, engine_keys({"vlan"}), run.devices.emplace_back());
  }
  for (const TableReader& table : hosts) {
    table.require_key("name", "\"h0\"");
    for (const std::uint32_t host : read_hosts(table, "name", run.plan).value_or(Hosts{})) {
      read_engine(table, run.engines[host]);
      read_device(table, run.devices[host]);
      note_native_only_keys(table, engine_keys({}), run.devices[host]);
    }
  }
}

}  // namespace uroce::scenario
