#include <uroce/fabric/sizing.hpp>
#include <uroce/fabric/topology_reader.hpp>
#include <uroce/options/connection_settings.hpp>
#include <uroce/options/endpoint_settings.hpp>

#include "readers.hpp"
#include "values.hpp"

namespace uroce::lessons {
namespace {

using settings::TableReader;

constexpr std::size_t max_lesson_hosts = 16;
constexpr std::size_t max_lesson_switches = 32;
constexpr std::size_t max_regions = 32;
constexpr std::size_t max_connections = 32;
constexpr std::uint64_t max_receive_buffer_bytes = 8 << 20;
constexpr std::uint16_t first_port = 7471;

void read_hosts(const TableReader& top, Lesson& lesson) {
  const std::vector<TableReader> hosts = top.tables("host", {"name", "rate", "delay", "loss"}, max_lesson_hosts);
  if (hosts.size() < 2) top.fail("host", "a lesson needs at least two, each a [[host]] with a name");
  fabric::Topology& topology = lesson.topology = fabric::read_topology(top, hosts);
  if (topology.switch_count() > max_lesson_switches)
    top.fail("fabric", fmt::format("it has {} switches, and a lesson's limit is {}", topology.switch_count(),
                                   max_lesson_switches));
  if (topology.switch_count() == 1) topology.names.back() = "switch";
  std::fill_n(topology.names.begin(), hosts.size(), "");
  for (std::size_t host = 0; host < hosts.size(); ++host) {
    const std::string name = hosts[host].require("name", parse_name, "\"client\"");
    if (std::ranges::count(topology.names, name) != 0)
      hosts[host].fail("name", fmt::format("a host or switch is called \"{}\" already; choose another name", name));
    topology.names[host] = name;
  }
}

void read_engines(const TableReader& top, Lesson& lesson) {
  const TableReader endpoint = top.table("endpoint", {"congestion", "pfc"});
  const Duration round_trip = fabric::longest_round_trip(lesson.topology);
  for (fabric::NodeId host = 0; host < lesson.topology.host_count; ++host) {
    EngineSettings engine = fabric::host_settings(lesson.topology, lesson.topology.host_rate(host), round_trip);
    settings::read_endpoint(endpoint, engine);
    if (engine.pfc.xoff + engine.pfc.headroom > max_receive_buffer_bytes)
      endpoint.fail("pfc", "in a lesson, xoff and headroom can come to " + format_size(max_receive_buffer_bytes));
    lesson.engines.push_back(engine);
  }
}

Access parse_access(std::string_view text) {
  static constexpr std::array rights{Access::none, Access::remote_read, Access::remote_write, Access::remote_atomic};
  Access access = Access::local_write;
  for (const std::string_view right : split(text, ','))
    access = access | rights.at(settings::parse_choice(right, {"none", "read", "write", "atomic"}));
  return access;
}

void read_regions(const TableReader& top, std::mt19937_64* random, Lesson& lesson) {
  for (const TableReader& table :
       top.tables("region", {"name", "host", "size", "access", "domain", "data", "value"}, max_regions)) {
    const std::uint64_t page =
        random != nullptr ? 0x7F0000000 + (*random)() % 0xFF00000 : 0x100 * (lesson.regions.size() + 1);
    RegionPlan region{.name = table.require("name", parse_name, "\"buffer\""),
                      .host = table.get("host", host_in(lesson)).value_or(1),
                      .size = table.require("size", settings::size(8, max_buffer_bytes), "\"4k\""),
                      .access = table.get_joined("access", parse_access).value_or(Access::full),
                      .address = page << 12,
                      .in_other_domain = table.get("domain", settings::choice({"same", "other"})) == 1,
                      .data = table.get("data", parse_sentence).value_or(""),
                      .value = table.get("value", parse_integer)};
    require_new_name(table, lesson.regions, region.name);
    lesson.regions.push_back(std::move(region));
  }
}

QpType parse_lesson_transport(std::string_view text) {
  return settings::parse_transport_among(text, {QpType::rc, QpType::uc, QpType::ud, QpType::mrc});
}

ConnectionPlan read_connection(const TableReader& table, std::mt19937_64* random, const Lesson& lesson) {
  const std::size_t index = lesson.connections.size();
  ConnectionPlan plan{
      .name = table.require("name", parse_name, "\"main\""),
      .hosts = {table.get("from", host_in(lesson)).value_or(0), table.get("to", host_in(lesson)).value_or(1)},
      .type = table.get("transport", parse_lesson_transport).value_or(QpType::rc),
      .options = {.path_mtu = 1024}};
  settings::read_connection(table, plan.options);
  if (plan.hosts[0] == plan.hosts[1]) table.fail("to", "a connection joins two hosts; name another");
  plan.listening_port = table.get("listen", settings::integer(1, 65535)).value_or(first_port + index);
  plan.port = table.get("port", settings::integer(1, 65535)).value_or(plan.listening_port);
  for (const ConnectionPlan& other : lesson.connections)
    if (other.hosts[1] == plan.hosts[1] && other.listening_port == plan.listening_port)
      table.fail("listen", fmt::format("connection {} listens on this port already; choose another", other.name));

  for (const std::size_t end : {0, 1}) {
    plan.qp_numbers.at(end) =
        random != nullptr ? (1 + (*random)() % 0xFF) << 6 | (2 * index + end) : 0x11 + 0x40 * end + index;
    plan.psns.at(end) = Psn(random != nullptr ? (*random)() : 100 + 400 * end);
  }
  plan.psns[0] = Psn(table.get("psn", settings::integer(0, 0xFFFFFF)).value_or(plan.psns[0].value()));
  return plan;
}

}  // namespace

void read_network(const TableReader& top, std::mt19937_64* random, Lesson& lesson) {
  read_hosts(top, lesson);
  read_engines(top, lesson);
  read_regions(top, random, lesson);
  for (const TableReader& table :
       top.tables("connection",
                  {"name", "from", "to", "transport", "port", "listen", "mtu", "version", "dscp", "psn", "recovery",
                   "timeout", "retry_count", "rnr_retry", "rnr_timer"},
                  max_connections)) {
    ConnectionPlan plan = read_connection(table, random, lesson);
    require_new_name(table, lesson.connections, plan.name);
    lesson.connections.push_back(std::move(plan));
  }
  if (lesson.connections.empty()) top.fail("connection", "a lesson needs at least one [[connection]], with a name");
}

}  // namespace uroce::lessons
