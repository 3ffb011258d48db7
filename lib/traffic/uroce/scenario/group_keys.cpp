#include <fmt/format.h>

#include <bit>

#include <uroce/flows/storage_layout.hpp>

#include "flow_load_keys.hpp"
#include "keys.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using flows::Group;
using settings::TableReader;

constexpr std::size_t max_groups = 10'000;

TableReader::Keys keys_of(Group::Kind kind) {
  if (kind == Group::Kind::collective) return connection_keys(collective_keys({"name", "enabled", "start"}));
  TableReader::Keys keys{"name", "enabled", "start", "duration", "pattern", "from", "to", "hosts", "copies"};
  if (kind == Group::Kind::storage) keys.insert(keys.end(), {"target", "nqn", "host_nqn", "namespace"});
  if (kind == Group::Kind::flow) keys.insert(keys.end(), {"load", "file", "time_unit"});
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

void read_group(const TableReader& table, Group group, Run& run, SizeFiles& size_files) {
  flows::Plan& plan = run.plan;
  group.name = table.get("name", parse_name).value_or(group.name);
  if (std::ranges::count(plan.groups, group.name, &Group::name) != 0)
    table.fail("name", fmt::format("another table is named \"{}\" too; rename one", group.name));
  group.start = table.get("start", parse_time).value_or(Time{});
  if (group.start >= plan.end) table.fail("start", "the run has ended by then; raise its \"duration\"");

  std::vector<flows::Flow> flows;
  if (group.kind == Group::Kind::collective) {
    flows = read_collective(table, plan, group);
  } else {
    group.load = read_load(table, group.kind, size_files);
    if (const auto length = table.get("duration", parse_length)) group.load.end = group.start + *length;
    read_target(table, group, run);
    const bool is_listed = group.kind == Group::Kind::flow && lists_messages(table);
    flows = is_listed ? read_listed_flows(table, group, run) : read_pattern(table, plan);
  }
  read_connection(table, flows.front().source, group, run);
  note_port_needs(table, group, flows, run);
  plan.groups.push_back(std::move(group));
  plan.flows.insert(plan.flows.end(), flows.begin(), flows.end());
}

}  // namespace

void read_groups(const TableReader& top, Run& run, bool must_end, SizeFiles& size_files) {
  for (const Group::Kind kind : {Group::Kind::flow, Group::Kind::storage, Group::Kind::collective}) {
    const std::string_view title = Group::kind_names[static_cast<std::size_t>(kind)];
    std::size_t number = 0;
    for (const TableReader& table : top.tables(title, keys_of(kind), max_groups)) {
      Group unnamed{.name = fmt::format("{}{}", title, ++number), .kind = kind};
      if (!table.get("enabled", settings::parse_flag).value_or(true)) continue;
      read_group(table, std::move(unnamed), run, size_files);
      if (must_end && !table.has("count") && !table.has("duration") && !table.has("iterations") && !table.has("file"))
        table.fail(kind == Group::Kind::collective ? "iterations" : "count",
                   R"(nothing ends this; give it, or put duration = "10ms" or "endless" at the top of the file)");
    }
  }
  if (run.plan.groups.empty()) top.fail("flow", "there is no traffic; add a [[flow]], [[storage]] or [[collective]]");
}

}  // namespace uroce::scenario
