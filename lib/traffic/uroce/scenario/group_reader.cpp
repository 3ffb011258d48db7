#include "group_reader.hpp"

#include <fmt/format.h>

#include <bit>

#include <uroce/flows/schedule.hpp>

#include "connection_reader.hpp"
#include "patterns.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using flows::Collective;
using flows::Group;
using flows::Load;
using flows::Operation;
using settings::integer;
using settings::TableReader;

constexpr std::size_t max_groups = 10'000;
constexpr std::uint64_t max_count = std::uint64_t{1} << 53;

std::array<double, 4> read_mix(const TableReader& table, Group::Kind kind) {
  const std::string_view usual = kind == Group::Kind::storage ? "read" : "write";
  if (!table.has_table("operation")) return table.get_joined("operation", parse_mix).value_or(parse_mix(usual));
  const TableReader weights = table.table("operation", {flows::operation_names.begin(), flows::operation_names.end()});
  std::vector<std::string> items;
  items.reserve(flows::operation_names.size());
  for (const std::string_view name : flows::operation_names)
    items.push_back(fmt::format("{}:{}", name, weights.get(name, settings::plain_text).value_or("0")));
  try {
    return parse_mix(fmt::format("{}", fmt::join(items, ",")));
  } catch (const std::invalid_argument& error) {
    table.fail("operation", error.what());
  }
}

void read_messages(const TableReader& table, Group::Kind kind, SizeFiles& size_files, Load& load) {
  load.shares = read_mix(table, kind);
  if (kind == Group::Kind::storage && (load.uses(Operation::send) || load.uses(Operation::atomic)))
    table.fail("operation", "storage only reads and writes");
  if (table.has("size") && table.has("size_file")) table.fail("size_file", "give this or \"size\", and not both");
  load.sizes = table.get("size", parse_sizes).value_or(flows::Sizes(kind == Group::Kind::storage ? 4096 : 65536));
  if (table.has("size_unit") && !table.has("size_file"))
    table.fail("size_unit", "it is the unit of a \"size_file\"; add one, or leave this out");
  const std::optional<std::uint32_t> unit = table.get("size_unit", settings::size(1, Load::max_size));
  load.sizes =
      table.get("size_file", [&](std::string_view name) { return size_files.read(name, unit); }).value_or(load.sizes);
  if (load.shares[static_cast<std::size_t>(Operation::atomic)] == 1) load.sizes = flows::Sizes(8);
  load.verify = table.get("verify", settings::parse_flag).value_or(false);
}

void read_timing(const TableReader& table, Time start, Load& load) {
  load.qps = table.get("qps", integer(1, Load::max_qps)).value_or(1);
  // Enough to fill a fast link, and no more than memory should hold for checking.
  const double bytes = load.verify ? load.sizes.largest() : load.sizes.mean();
  const double usual_depth = std::clamp((4 << 20) / std::max(bytes * load.qps, 1.0), 2.0, 128.0);
  load.depth = table.get("depth", integer(1, Load::max_depth)).value_or(static_cast<std::uint32_t>(usual_depth));
  load.rate = table.get("rate", parse_rate).value_or(0);
  load.burst = table.get("burst", integer(1, 1 << 16)).value_or(1);
  load.poisson = table.get("arrivals", settings::choice({"even", "poisson"})) == 1;
  for (const std::string_view key : {"burst", "arrivals"})
    if (table.has(key) && load.rate == 0)
      table.fail(key, "it shapes an offered rate; add one, as in rate = \"10Gbps\"");
  if (load.rate > 0 && load.sizes.mean() == 0)
    table.fail("rate", "it counts payload, and these messages have none; give a size above 0");
  load.count = table.get("count", integer(1, max_count)).value_or(0);
  if (load.count != 0 && !table.has("depth")) load.depth = std::min<std::uint64_t>(load.depth, load.count);
  if (const auto length = table.get("duration", parse_length)) load.end = start + *length;
}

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
  collective.iterations = table.get("iterations", integer(1, max_count)).value_or(0);

  std::vector<flows::Flow> flows;
  for (std::uint32_t rank = 0; rank < ranks; ++rank)
    for (const std::uint32_t peer : flows::peers_of(collective, rank))
      flows.push_back({static_cast<std::uint32_t>(plan.groups.size()), collective.hosts[rank], collective.hosts[peer]});
  return flows;
}

TableReader::Keys keys_of(Group::Kind kind) {
  if (kind == Group::Kind::collective)
    return connection_keys({"name", "enabled", "start", "operation", "algorithm", "hosts", "size", "iterations"});
  return connection_keys({"name",   "enabled",   "start",    "pattern",   "from",      "to",    "hosts",
                          "copies", "operation", "size",     "size_file", "size_unit", "qps",   "depth",
                          "rate",   "burst",     "arrivals", "count",     "duration",  "verify"});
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
    read_messages(table, group.kind, size_files, group.load);
    read_timing(table, group.start, group.load);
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
