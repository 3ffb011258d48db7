#include "flow_load_keys.hpp"

#include <fmt/format.h>

#include <uroce/nvme/subsystem.hpp>

#include "values.hpp"

namespace uroce::scenario {
namespace {

using flows::Group;
using flows::Load;
using flows::Operation;
using settings::integer;
using settings::TableReader;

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

void read_messages(const TableReader& table, Group::Kind kind, SizeFiles& size_files, std::uint32_t largest,
                   Load& load) {
  load.shares = read_mix(table, kind);
  if (kind == Group::Kind::storage && (load.uses(Operation::send) || load.uses(Operation::atomic)))
    table.fail("operation", "storage only reads and writes");
  if (table.has("size") && table.has("size_file"))
    table.fail("size_file", "give this or " + table.name_of("size") + ", and not both");
  const auto sizes = [&](std::string_view text) { return parse_sizes(text, largest); };
  load.sizes = table.get("size", sizes).value_or(flows::Sizes(kind == Group::Kind::storage ? 4096 : 65536));
  if (table.has("size_unit") && !table.has("size_file"))
    table.fail("size_unit", "it is the unit of a " + table.name_of("size_file") + "; add one, or leave this out");
  const std::optional<std::uint32_t> unit = table.get("size_unit", settings::size(1, Load::max_size));
  load.sizes =
      table.get("size_file", [&](std::string_view name) { return size_files.read(name, unit); }).value_or(load.sizes);
  if (load.shares[static_cast<std::size_t>(Operation::atomic)] == 1) load.sizes = flows::Sizes(8);
  if (kind == Group::Kind::storage) {
    load.size_step = nvme::smallest_block;
    load.sizes = load.sizes.in_steps_of(load.size_step);
  }
  load.verify = table.get("verify", settings::parse_flag).value_or(false);
}

void read_timing(const TableReader& table, Load& load) {
  // The default depth keeps 4 MiB in flight. That fills a fast link, and `verify` needs no more memory than that.
  const double bytes = load.verify ? load.sizes.largest() : load.sizes.mean();
  const double usual_depth = std::clamp((4 << 20) / std::max(bytes * load.qps, 1.0), 2.0, 128.0);
  load.depth = table.get("depth", integer(1, Load::max_depth)).value_or(static_cast<std::uint32_t>(usual_depth));
  load.rate = table.get("rate", parse_rate).value_or(0);
  load.burst = table.get("burst", integer(1, Load::max_burst)).value_or(1);
  load.poisson = table.get("arrivals", settings::choice({"even", "poisson"})).value_or(table.has("load") ? 1 : 0) == 1;
  for (const std::string_view key : {"burst", "arrivals"})
    if (table.has(key) && load.rate == 0 && !table.has("load"))
      table.fail(key, "it shapes an offered rate; add one, such as a " + table.name_of("rate") + " of 10Gbps");
  if (load.rate > 0 && load.sizes.mean() == 0)
    table.fail("rate", "it counts payload, and these messages have none; give a size above 0");
  load.count = table.get("count", integer(1, Load::max_count)).value_or(0);
  if (load.count != 0 && !table.has("depth")) load.depth = std::min<std::uint64_t>(load.depth, load.count);
}

}  // namespace

TableReader::Keys load_keys(TableReader::Keys others) {
  others.insert(others.end(), {"operation", "size", "size_file", "size_unit", "qps", "depth", "rate", "burst",
                               "arrivals", "count", "verify"});
  return others;
}

Load read_load(const TableReader& table, Group::Kind kind, SizeFiles& size_files, LoadLimits limits) {
  Load load;
  read_messages(table, kind, size_files, limits.size, load);
  load.qps = table.get("qps", integer(1, limits.qps)).value_or(1);
  read_timing(table, load);
  return load;
}

flows::OutsideTarget read_outside_target(const TableReader& table) {
  return {.subsystem = table.get("nqn", nvme::parse_nqn).value_or(""),
          .host = table.get("host_nqn", nvme::parse_nqn).value_or(""),
          .nsid = static_cast<std::uint32_t>(table.get("namespace", integer(1, nvme::all_namespaces - 1)).value_or(0))};
}

std::optional<std::uint16_t> read_source_port(const TableReader& table, const Load& load) {
  return table.get("source_port", integer(0xC000, 0x10000 - load.qps));
}

}  // namespace uroce::scenario
