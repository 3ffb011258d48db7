#include <fmt/format.h>

#include <bit>

#include <uroce/flows/collective_schedule.hpp>
#include <uroce/flows/storage_layout.hpp>

#include "flow_load_keys.hpp"
#include "keys.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using flows::Collective;
using flows::Group;
using flows::Load;
using settings::integer;
using settings::TableReader;

constexpr std::size_t max_groups = 10'000;

std::vector<flows::Flow> read_collective(const TableReader& table, const flows::Plan& plan, Collective& collective) {
  collective.kind = static_cast<Collective::Kind>(table.require(
      "operation", settings::choice({Collective::kind_names.begin(), Collective::kind_names.end()}), "\"all-reduce\""));
  collective.algorithm = static_cast<Collective::Algorithm>(
      table.get("algorithm", settings::choice({Collective::algorithm_names.begin(), Collective::algorithm_names.end()}))
          .value_or(0));
  collective.hosts = read_members(table, plan);
  const std::size_t ranks = collective.hosts.size();
  if (collective.algorithm == Collective::Algorithm::halving_doubling) {
    if (collective.kind == Collective::Kind::broadcast)
      table.fail("algorithm", "a broadcast goes round a ring; leave this out");
    if (!std::has_single_bit(ranks))
      table.fail("algorithm", fmt::format("it needs a power of two of hosts, and there are {}; use \"ring\"", ranks));
  }
  collective.size = table.get("size", settings::size(4 * ranks, Load::max_size)).value_or(collective.size);
  if (collective.size % 4 != 0) table.fail("size", "the buffer holds 32-bit integers, so give a multiple of 4");
  collective.iterations = table.get("iterations", integer(1, Load::max_count)).value_or(0);

  std::vector<flows::Flow> flows;
  for (std::uint32_t rank = 0; rank < ranks; ++rank)
    for (const std::uint32_t peer : flows::peers_of(collective, rank))
      flows.push_back({static_cast<std::uint32_t>(plan.groups.size()), collective.hosts[rank], collective.hosts[peer]});
  return flows;
}

TableReader::Keys keys_of(Group::Kind kind) {
  if (kind == Group::Kind::collective)
    return connection_keys({"name", "enabled", "start", "operation", "algorithm", "hosts", "size", "iterations"});
  TableReader::Keys keys{"name", "enabled", "start", "duration", "pattern", "from", "to", "hosts", "copies"};
  if (kind == Group::Kind::storage) keys.insert(keys.end(), {"target", "nqn", "host_nqn", "namespace"});
  return connection_keys(load_keys(keys));
}

void read_target(const TableReader& table, Group& group, Run& run) {
  for (const std::string_view key : {"nqn", "host_nqn", "namespace"})
    if (table.has(key)) table.require_key("target", "\"192.0.2.9\"");
  if (!table.has("target")) return;
  group.target = read_outside_target(table);
  group.target->address = table.get("target", IpAddress::parse);
  if (!table.has("depth")) group.load.depth = std::min(group.load.depth, flows::usual_outside_depth);
  if (run.needs_real_hosts.empty()) run.needs_real_hosts = table.origin("target");
}

void read_group(const TableReader& table, Group group, Run& run, std::size_t room, SizeFiles& size_files) {
  flows::Plan& plan = run.plan;
  group.name = table.get("name", parse_name).value_or(group.name);
  if (std::ranges::count(plan.groups, group.name, &Group::name) != 0)
    table.fail("name", fmt::format("another table is named \"{}\" too; rename one", group.name));
  group.start = table.get("start", parse_time).value_or(Time{});
  if (group.start >= plan.end) table.fail("start", "the run has ended by then; raise its \"duration\"");

  std::vector<flows::Flow> flows;
  if (group.kind == Group::Kind::collective) {
    flows = read_collective(table, plan, group.collective);
    check_room(table, flows.size(), room);
  } else {
    group.load = read_load(table, group.kind, size_files);
    if (const auto length = table.get("duration", parse_length)) group.load.end = group.start + *length;
    read_target(table, group, run);
    flows = read_pattern(table, plan, room);
  }
  read_connection(table, flows.front().source, group, run);
  note_port_needs(table, group, flows, run);
  plan.groups.push_back(std::move(group));
  plan.flows.insert(plan.flows.end(), flows.begin(), flows.end());
}

}  // namespace

void read_groups(const TableReader& top, Run& run, bool must_end, std::size_t room, SizeFiles& size_files) {
  for (const Group::Kind kind : {Group::Kind::flow, Group::Kind::storage, Group::Kind::collective}) {
    const std::string_view title = Group::kind_names[static_cast<std::size_t>(kind)];
    std::size_t number = 0;
    for (const TableReader& table : top.tables(title, keys_of(kind), max_groups)) {
      Group unnamed{.name = fmt::format("{}{}", title, ++number), .kind = kind};
      if (!table.get("enabled", settings::parse_flag).value_or(true)) continue;
      read_group(table, std::move(unnamed), run, room - run.plan.flows.size(), size_files);
      if (must_end && !table.has("count") && !table.has("duration") && !table.has("iterations"))
        table.fail(kind == Group::Kind::collective ? "iterations" : "count",
                   R"(nothing ends this; give it, or put duration = "10ms" or "endless" at the top of the file)");
    }
  }
  if (run.plan.groups.empty()) top.fail("flow", "there is no traffic; add a [[flow]], [[storage]] or [[collective]]");
}

}  // namespace uroce::scenario
