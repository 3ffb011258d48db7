#include <fmt/format.h>

#include <bit>

#include <uroce/control/connection_manager.hpp>
#include <uroce/flows/endpoint_factory.hpp>
#include <uroce/flows/seeded_random.hpp>

#include "keys.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

using flows::Disturbance;
using settings::TableReader;

constexpr std::size_t max_disturbances = 256;

Time parse_end(std::string_view text) { return to_lower(trim(text)) == "endless" ? never : parse_length(text); }

void read_disturbances(const TableReader& top, Disturbance::Kind kind, Run& run) {
  flows::Plan& plan = run.plan;
  const bool pauses = kind == Disturbance::Kind::pause;
  TableReader::Keys keys{"name", "enabled", "host", "start", "duration", "every"};
  if (pauses) keys.emplace_back("priority");
  for (const TableReader& table : top.tables(pauses ? "pause" : "stall", keys, max_disturbances)) {
    if (!table.get("enabled", settings::parse_flag).value_or(true)) continue;
    Disturbance disturbance{.kind = kind,
                            .start = table.get("start", parse_time).value_or(Time{}),
                            .length = table.require("duration", parse_length, "\"1ms\""),
                            .period = table.get("every", parse_length).value_or(Duration{})};
    disturbance.priority = table.get("priority", settings::integer(0, 7)).value_or(disturbance.priority);
    if (disturbance.start >= plan.end) table.fail("start", "the run has ended by then; raise its \"duration\"");
    if (table.has("every") && disturbance.period < std::max<Duration>(disturbance.length, std::chrono::microseconds(1)))
      table.fail("every", "it counts from start to start, so give at least the \"duration\", and at least 1us");
    table.require_key("host", "\"h0\"");
    for (const std::uint32_t host : read_hosts(table, "host", plan).value_or(Hosts{})) {
      plan.disturbances.emplace_back(disturbance).host = host;
      note_native_only_keys(table, {"host"}, run.devices[host]);
    }
  }
}

void check_demands(const TableReader& top, const flows::Plan& plan) {
  const std::vector<flows::Demand> demands = flows::demands_of(plan);
  const std::string_view key = flows::Group::kind_names[static_cast<std::size_t>(plan.groups.front().kind)];
  for (std::size_t host = 0; host < demands.size(); ++host) {
    const auto check = [&](std::uint64_t needed, std::uint64_t most, std::string_view what, std::string_view keys) {
      if (needed > most)
        top.fail(key, fmt::format("{} would have {} {}, and the limit is {}; lower {}", plan.hosts[host].name, needed,
                                  what, most, keys));
    };
    check(demands[host].qps, control::ConnectionManager::max_connections, "QPs", R"("qps" or "copies")");
    check(demands[host].requests, limits::max_cq_depth, "work requests", R"("depth", "qps" or "copies")");
  }
}

/// A hash of all that two hosts must agree on. Files of sizes and messages are not in the settings, so their contents
/// are added.
std::uint64_t fingerprint_of(const Run& run) {
  std::uint64_t print = 0;
  for (const char letter : run.settings) print = flows::SeededRandom(print, static_cast<unsigned char>(letter)).next();
  for (const flows::Group& group : run.plan.groups)
    for (const flows::Sizes::Point& point : group.load.sizes.points())
      print = flows::SeededRandom(print + std::bit_cast<std::uint64_t>(point.share), point.size).next();
  for (const flows::Arrival& message : run.plan.messages)
    print = flows::SeededRandom(print + message.due.count(), message.size).next();
  return print;
}

}  // namespace

TableReader::Keys scenario_keys() {
  return {"description", "duration", "warmup",    "seed",       "port",        "fabric", "endpoint",
          "host",        "flow",     "storage",   "collective", "stall",       "pause",  "fault",
          "variant",     "sweep",    "threshold", "preflight",  "log_messages"};
}

Run read_run(const TableReader& top, bool simulated, SizeFiles& size_files) {
  Run run{.settings = top.canonical_text()};
  flows::Plan& plan = run.plan;
  plan.end = top.get("duration", parse_end).value_or(never);
  plan.warmup = top.get("warmup", parse_time).value_or(Time{});
  if (plan.warmup >= plan.end) top.fail("warmup", "it is part of the run's \"duration\", so make it shorter than that");
  plan.seed = top.get("seed", parse_integer).value_or(plan.seed);
  plan.port = top.get("port", settings::integer(1, UINT16_MAX)).value_or(plan.port);
  run.wants_preflight = top.flag("preflight");
  plan.logs_messages = top.flag("log_messages");

  read_hosts_and_fabric(top, simulated, run);
  read_groups(top, run, !top.has("duration"), size_files);
  if (run.knows_fabric) add_ideal_times(run);
  read_disturbances(top, Disturbance::Kind::stall, run);
  read_disturbances(top, Disturbance::Kind::pause, run);
  read_faults(top, run);
  check_demands(top, plan);
  plan.fingerprint = fingerprint_of(run);
  return run;
}

}  // namespace uroce::scenario
