#include <fmt/format.h>

#include "keys.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using settings::TableReader;

constexpr std::size_t max_faults = 256;

/// The one flow that `flow`, `from` and `to` leave.
std::uint32_t flow_aimed_at(const TableReader& table, const flows::Plan& plan) {
  const std::optional<std::string> name = table.get("flow", parse_name);
  std::vector<std::string_view> names;
  names.reserve(plan.groups.size());
  for (const flows::Group& group : plan.groups) names.emplace_back(group.name);
  if (name && std::ranges::count(names, *name) == 0)
    table.fail("flow", fmt::format("no table of flows has this name{}", settings::suggest(*name, names)));

  const std::optional<Hosts> from = read_hosts(table, "from", plan);
  const std::optional<Hosts> to = read_hosts(table, "to", plan);
  const auto admits = [](const std::optional<Hosts>& hosts, std::uint32_t host) {
    return !hosts || std::ranges::count(*hosts, host) != 0;
  };
  std::vector<std::uint32_t> matches;
  for (std::uint32_t index = 0; index < plan.flows.size(); ++index)
    if (const flows::Flow& flow = plan.flows[index];
        (!name || plan.group_of(index).name == *name) && admits(from, flow.source) && admits(to, flow.destination))
      matches.push_back(index);
  if (matches.size() != 1)
    table.fail("flow", fmt::format(R"({} flows fit, and a fault is for one; choose it with "flow", "from" and "to")",
                                   matches.size()));
  return matches.front();
}

AimedFault read_harm(const TableReader& table) {
  using enum AimedFault::Action;
  const auto actions = settings::choice({AimedFault::action_names.begin(), AimedFault::action_names.end()});
  AimedFault harm{.action = static_cast<AimedFault::Action>(table.require("action", actions, "\"drop\""))};
  harm.packet = table.require("packet", settings::integer(1, AimedFault::max_packet), "100");
  harm.transmission = table.get("transmission", settings::integer(1, 1000)).value_or(1);
  if (harm.action == delay) table.require_key("delay", "\"50us\"");
  if (table.has("delay") && harm.action != delay && harm.action != duplicate)
    table.fail("delay", "it goes with the actions delay and duplicate; remove it");
  harm.delay = table.get("delay", parse_time).value_or(Duration{});
  return harm;
}

}  // namespace

void read_faults(const TableReader& top, Run& run) {
  flows::Plan& plan = run.plan;
  for (const TableReader& table : top.tables(
           "fault", {"name", "enabled", "flow", "from", "to", "qp", "packet", "transmission", "action", "delay", "at"},
           max_faults)) {
    if (!table.get("enabled", settings::parse_flag).value_or(true)) continue;
    flows::PlannedFault fault{.index = flow_aimed_at(table, plan), .harm = read_harm(table)};
    fault.flow = plan.flows[fault.index];
    fault.qp_index = table.get("qp", settings::integer(1, plan.group_of(fault.index).load.qps)).value_or(1) - 1;
    fault.at_source = table.get("at", settings::choice({"source", "destination"})).value_or(0) == 0;
    if (!fault.at_source && plan.group_of(fault.index).target)
      table.fail("at", R"(an outside target makes no faults; use "source")");
    fault.origin = table.origin("at");
    plan.faults.push_back(fault);
    if (std::string& refusal = run.devices[fault.host()].needs_native_port; refusal.empty())
      refusal = fault.origin + R"(: "at" in [[fault]], which chooses the end that makes it)";
  }
}

}  // namespace uroce::scenario
