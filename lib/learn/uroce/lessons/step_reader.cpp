#include <uroce/base/joined.hpp>
#include <uroce/fabric/switch_reader.hpp>

#include "readers.hpp"
#include "values.hpp"

namespace uroce::lessons {
namespace {

using settings::TableReader;
using Kind = Action::Kind;

constexpr std::size_t max_steps = 64;
constexpr std::size_t max_actions = 32;
constexpr std::size_t max_faults = 16;
constexpr std::uint32_t max_count = 256;
/// Of all regions and requests together.
constexpr std::uint64_t max_memory_bytes = 64 << 20;
const auto parse_wait = fabric::duration_up_to(std::chrono::seconds(60), "60s");

/// For each kind, the keys that it takes besides `action` and `after`.
const std::array<Names, Action::kind_names.size()> keys_by_kind{{
    {"on"},
    {"on", "by"},
    {"region"},
    {"by", "for"},
    {"for"},
    {"on", "by", "size"},
    {"on", "by", "size", "count"},
    {"on", "by", "size", "count", "data", "immediate", "key", "fault", "packet", "delay"},
    {"on", "by", "size", "count", "data", "immediate", "key", "fault", "packet", "delay", "region", "offset"},
    {"on", "by", "size", "count", "key", "fault", "packet", "delay", "region", "offset"},
    {"on", "by", "add", "count", "key", "fault", "packet", "delay", "region", "offset"},
    {"on", "by", "compare", "swap", "count", "key", "fault", "packet", "delay", "region", "offset"},
}};

Names all_action_keys() {
  Names keys{"action", "after"};
  for (const Names& some : keys_by_kind)
    for (const std::string_view key : some)
      if (std::ranges::count(keys, key) == 0) keys.push_back(key);
  return keys;
}

Kind read_kind(const TableReader& table) {
  const std::size_t kind =
      table.require("action", settings::choice({Action::kind_names.begin(), Action::kind_names.end()}), "\"send\"");
  const Names& own = keys_by_kind.at(kind);
  for (const std::string_view key : all_action_keys())
    if (table.has(key) && key != "action" && key != "after" && std::ranges::count(own, key) == 0)
      table.fail(key, fmt::format("{} does not take it, but only after, {}", Action::kind_names.at(kind), joined(own)));
  return static_cast<Kind>(kind);
}

std::size_t read_region(const TableReader& table, const Lesson& lesson) {
  if (lesson.regions.empty()) table.fail("region", "this action needs a [[region]], and the lesson has none");
  return table.get("region", named_in(lesson.regions)).value_or(0);
}

void read_end(const TableReader& table, const Lesson& lesson, Action& action) {
  action.connection = table.get("on", named_in(lesson.connections)).value_or(0);
  const ConnectionPlan& plan = lesson.connections[action.connection];
  action.host = table.get("by", host_in(lesson)).value_or(plan.hosts.at(action.kind == Kind::receive ? 1 : 0));
  if (std::ranges::count(plan.hosts, action.host) == 0)
    table.fail("by", fmt::format("this host is no end of connection {}; name one that is", plan.name));
  action.end = action.host == plan.hosts[0] ? 0 : 1;
  if (plan.type == QpType::ud && action.kind > Kind::receive && (action.end == 1 || table.has("fault")))
    table.fail(action.end == 1 ? "by" : "fault", "on a UD connection only the connecting end sends, with no fault");
}

void read_faults(const TableReader& table, Action& action) {
  if (!table.has("fault") && !table.has("packet") && !table.has("delay")) return;
  const auto fault_names = settings::choice({AimedFault::action_names.begin(), AimedFault::action_names.end()});
  AimedFault fault{.action = static_cast<AimedFault::Action>(table.require("fault", fault_names, "\"drop\""))};
  if (fault.action == AimedFault::Action::delay) table.require_key("delay", "\"5us\"");
  fault.delay = table.get("delay", parse_wait).value_or(Duration{});
  table.require_key("packet", "2");
  for (const std::uint64_t packet : table.list("packet", settings::integer(0, 1 << 16))) {
    fault.packet = packet;
    if (packet != 0) action.faults.push_back(fault);
  }
  if (action.faults.size() > max_faults) table.fail("packet", fmt::format("give at most {}", max_faults));
}

void read_request(const TableReader& table, const Lesson& lesson, Action& action) {
  const auto word32 = settings::integer(0, UINT32_MAX);
  action.data = table.get("data", parse_sentence).value_or("");
  if (action.kind < Kind::fetch_add && action.data.empty()) table.require_key("size", "1024");
  action.size = table.get("size", settings::size(0, max_buffer_bytes))
                    .value_or(action.kind >= Kind::fetch_add ? sizeof(std::uint64_t) : action.data.size());
  action.count = table.get("count", settings::integer(0, max_count)).value_or(1);
  action.immediate = table.get("immediate", word32);
  action.key = table.get("key", word32);
  if (action.kind == Kind::fetch_add) action.operand = table.require("add", parse_integer, "1");
  if (action.kind == Kind::compare_swap) {
    action.compare = table.require("compare", parse_integer, "0");
    action.operand = table.require("swap", parse_integer, "1");
  }
  if (action.kind >= Kind::write) {
    action.region = read_region(table, lesson);
    action.offset = table.get("offset", settings::size(0, UINT32_MAX)).value_or(0);
  }
  read_faults(table, action);
}

Action read_action(const TableReader& table, const Lesson& lesson) {
  Action action{
      .kind = read_kind(table), .origin = table.origin(), .after = table.get("after", parse_wait).value_or(Duration{})};
  if (action.kind == Kind::deregister) {
    action.region = read_region(table, lesson);
    action.host = lesson.regions[action.region].host;
  } else if (action.kind == Kind::stall || action.kind == Kind::wait) {
    action.host = table.get("by", host_in(lesson)).value_or(1);
    action.length = table.require("for", parse_wait, "\"100us\"");
  } else {
    read_end(table, lesson, action);
  }
  if (action.kind == Kind::tcp) action.size = table.require("size", settings::size(1, 64 << 10), "1024");
  if (action.kind >= Kind::receive) read_request(table, lesson, action);
  return action;
}

Step set_up_for(const Lesson& lesson, const std::string& origin) {
  Step set_up{.is_set_up = true};
  for (std::size_t connection = 0; connection < lesson.connections.size(); ++connection) {
    const auto connects = [&](const Action& action) {
      return action.kind == Kind::connect && action.connection == connection;
    };
    if (std::ranges::none_of(lesson.steps,
                             [&](const Step& step) { return std::ranges::any_of(step.actions, connects); }))
      set_up.actions.push_back({.kind = Kind::connect,
                                .origin = origin,
                                .host = lesson.connections[connection].hosts[0],
                                .connection = connection});
  }
  return set_up;
}

}  // namespace

void read_steps(const TableReader& top, Lesson& lesson) {
  std::uint64_t memory = 0;
  const auto claim = [&](const TableReader& table, std::string_view key, std::uint64_t bytes) {
    memory += bytes;
    if (memory > max_memory_bytes)
      table.fail(key, fmt::format("regions and requests come to more than {}, the limit; make them smaller",
                                  format_size(max_memory_bytes)));
  };
  for (const RegionPlan& region : lesson.regions) claim(top, "region", region.size);

  for (const TableReader& table :
       top.tables("step", {"text", "when", "do", "look", "limit", "say", "label", "sample"}, max_steps)) {
    Step step{.text = table.require("text", parse_sentence, "\"The client sends.\""),
              .label = table.get("label", parse_sentence).value_or(fmt::format("step {}", lesson.steps.size() + 1)),
              .sample_interval = table.get("sample", parse_wait).value_or(Duration{}),
              .remark_rules = read_remark_rules(table),
              .look = table.get("look", named_in(lesson.regions))};
    step.limit = table.get("limit", parse_wait).value_or(step.limit);
    for (const TableReader& action : table.tables("do", all_action_keys(), max_actions)) {
      step.actions.push_back(read_action(action, lesson));
      claim(action, "size", std::uint64_t{step.actions.back().size} * step.actions.back().count);
    }
    std::ranges::stable_sort(step.actions, {}, &Action::after);
    if (Selector{.conditions = read_conditions(table, {})}.matches({})) lesson.steps.push_back(std::move(step));
  }
  if (!top.has("step")) top.fail("step", "a lesson needs at least one [[step]]");
  if (Step set_up = set_up_for(lesson, top.origin("connection")); !set_up.actions.empty())
    lesson.steps.insert(lesson.steps.begin(), std::move(set_up));
}

}  // namespace uroce::lessons
