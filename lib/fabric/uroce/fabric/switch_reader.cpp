#include "switch_reader.hpp"

#include <fmt/format.h>

#include <uroce/fabric/sizing.hpp>
#include <uroce/options/endpoint_settings.hpp>
#include <uroce/settings/key_list.hpp>
#include <uroce/wire/frame.hpp>

namespace uroce::fabric {
namespace {

using settings::TableReader;

constexpr std::uint64_t max_buffer_bytes = 1 << 30;
const auto any_size = settings::size(0, max_buffer_bytes);
const auto room_for_frames = settings::size(2 * max_frame_bytes, max_buffer_bytes);

EcnSettings read_ecn(const TableReader& fabric) {
  EcnSettings ecn;
  if (!fabric.has_table("ecn")) {
    const auto is_on = [](std::string_view text) { return !means_off(text) && settings::parse_flag(text); };
    if (!fabric.get("ecn", is_on).value_or(true)) ecn.priorities = 0;
    return ecn;
  }
  const TableReader table = fabric.table("ecn", {"enabled", "priorities", "kmin", "kmax", "pmax"});
  ecn.priorities = table.get_joined("priorities", parse_priorities).value_or(ecn.priorities);
  ecn.kmin = table.get("kmin", any_size).value_or(ecn.kmin);
  ecn.kmax = table.get("kmax", any_size).value_or(ecn.kmax);
  ecn.pmax = table.get("pmax", parse_probability).value_or(ecn.pmax);
  ecn.has_given_thresholds = table.has("kmin") || table.has("kmax") || table.has("pmax");
  if (ecn.kmin > ecn.kmax)
    table.fail(table.has("kmin") ? "kmin" : "kmax", fmt::format("kmin is {}, above kmax, {}; lower kmin or raise kmax",
                                                                format_size(ecn.kmin), format_size(ecn.kmax)));
  if (!table.flag("enabled", true)) ecn.priorities = 0;
  return ecn;
}

void check_headroom(const std::string& origin, std::uint64_t headroom, Topology& topology) {
  const auto needed = [&](const Cable& cable) { return headroom_needed(cable, topology.switches); };
  const Cable& longest = *std::ranges::max_element(topology.cables, {}, needed);
  if (headroom < needed(longest))
    topology.warnings.push_back(
        fmt::format("{}: a headroom of {} is too little for link {}, which needs {} bytes; lossless packets may be "
                    "dropped. Raise it, or leave it out",
                    origin, format_size(headroom), longest.name, needed(longest)));
}

/// "1/8", "0.125" or "2".
double parse_alpha(std::string_view text) {
  const bool is_whole = text.find_first_not_of("0123456789 ") == std::string_view::npos;
  const double alpha = is_whole ? static_cast<double>(parse_integer(text)) : parse_probability(text);
  if (alpha < 1.0 / 1024 || alpha > 1024)
    throw std::invalid_argument("give a share from 1/1024, or a whole number to 1024");
  return alpha;
}

void read_pfc(const TableReader& fabric, Topology& topology) {
  using settings::key_for;
  SwitchPfc& pfc = topology.switches.pfc;
  const auto up_to_an_hour = duration_up_to(std::chrono::hours(1), "60min");
  const auto watchdog = [&](std::string_view text) {
    return settings::parse_watchdog(text) == Duration{} ? Duration{} : up_to_an_hour(text);
  };
  std::optional<std::uint64_t> xoff;
  std::optional<std::uint64_t> xon;
  const settings::KeyList keys{key_for("priorities", pfc.priorities, parse_priorities),
                               key_for("xoff", xoff, room_for_frames),
                               key_for("alpha", pfc.alpha, parse_alpha),
                               key_for("xon", xon, any_size),
                               key_for("headroom", pfc.headroom, any_size),
                               key_for("watchdog", pfc.watchdog.detection, watchdog),
                               key_for("watchdog_recovery", pfc.watchdog.recovery, up_to_an_hour)};
  const bool is_table = fabric.has_table("pfc");
  const TableReader table = is_table ? fabric.table("pfc", names_of(keys)) : fabric;
  if (is_table) {
    table.require_key("priorities", "[3]");
    for (const settings::Key& key : keys) apply_value(table, key.name, key.set);
  } else {
    apply_value(fabric, "pfc", [&](std::string_view text) {
      apply_list(text, keys, [](std::string_view) -> std::string_view { return "priorities"; });
    });
  }
  pfc.xoff = xoff.value_or(pfc.alpha ? max_buffer_bytes : pfc.xoff);
  pfc.xon = xon.value_or(pfc.xoff - pfc.xoff / 16);
  if (pfc.xon >= pfc.xoff)
    table.fail(is_table ? "xon" : "pfc",
               fmt::format("{} must be below xoff, which is {}", is_table ? "it" : "xon", format_size(pfc.xoff)));
  if (pfc.headroom && pfc.priorities != 0)
    check_headroom(table.origin(is_table ? "headroom" : "pfc"), *pfc.headroom, topology);
}

}  // namespace

std::vector<std::string_view> switch_keys(std::vector<std::string_view> others) {
  others.insert(others.end(), {"mode", "routing", "latency", "buffer", "queue_limit", "credits", "ecn", "pfc", "ets",
                               "trim", "flowlet_gap"});
  return others;
}

void read_switches(const TableReader& fabric, Topology& topology) {
  SwitchSettings& switches = topology.switches;
  switches.mode =
      static_cast<Mode>(fabric.get("mode", settings::choice({"ethernet", "credit", "scheduled"})).value_or(0));
  switches.routing = static_cast<Routing>(
      fabric.get("routing", settings::choice({"ecmp", "spray", "adaptive", "flowlet"})).value_or(0));
  switches.flowlet_gap = fabric.get("flowlet_gap", duration_up_to(std::chrono::seconds(1), "1s"));
  fabric.get("trim", [&](std::string_view text) {
    if (trim(text).find_first_of("0123456789") != 0)
      return switches.trims = !means_off(text) && settings::parse_flag(text);
    switches.trim_above = room_for_frames(text);
    return true;
  });
  switches.latency = fabric.get("latency", duration_up_to(std::chrono::seconds(1), "1s")).value_or(switches.latency);
  switches.buffer = fabric.get("buffer", room_for_frames).value_or(switches.buffer);
  switches.queue_limit = fabric.get("queue_limit", room_for_frames).value_or(switches.queue_limit);
  switches.credits = fabric.get("credits", room_for_frames);
  switches.ets = fabric.get_joined("ets", EtsSettings::parse).value_or(switches.ets);
  switches.ecn = read_ecn(fabric);
  read_pfc(fabric, topology);
}

}  // namespace uroce::fabric
