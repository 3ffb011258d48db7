#include "switch_reader.hpp"

#include <fmt/format.h>

#include <uroce/fabric/sizing.hpp>
#include <uroce/settings/endpoint_settings.hpp>
#include <uroce/settings/table_reader.hpp>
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
    if (!fabric.get("ecn", settings::parse_flag).value_or(true)) ecn.priorities = 0;
    return ecn;
  }
  const TableReader table = fabric.table("ecn", {"enabled", "priorities", "kmin", "kmax", "pmax"});
  ecn.priorities = table.get_joined("priorities", parse_priorities).value_or(ecn.priorities);
  ecn.kmin = table.get("kmin", any_size).value_or(ecn.kmin);
  ecn.kmax = table.get("kmax", any_size).value_or(ecn.kmax);
  ecn.pmax = table.get("pmax", parse_probability).value_or(ecn.pmax);
  if (ecn.kmin > ecn.kmax)
    table.fail(table.has("kmin") ? "kmin" : "kmax", fmt::format("kmin is {}, above kmax, {}; lower kmin or raise kmax",
                                                                format_size(ecn.kmin), format_size(ecn.kmax)));
  if (!table.flag("enabled", true)) ecn.priorities = 0;
  return ecn;
}

void check_headroom(const TableReader& table, std::uint64_t headroom, Topology& topology) {
  const auto needed = [&](const Cable& cable) { return headroom_needed(cable, topology.switches); };
  const Cable& longest = *std::ranges::max_element(topology.cables, {}, needed);
  if (headroom < needed(longest))
    topology.warnings.push_back(
        fmt::format("{}: a headroom of {} is too little for link {}, which needs {} bytes; lossless packets may be "
                    "dropped. Raise it, or leave it out",
                    table.origin("headroom"), format_size(headroom), longest.name, needed(longest)));
}

void read_pfc(const TableReader& fabric, Topology& topology) {
  SwitchPfc& pfc = topology.switches.pfc;
  if (!fabric.has_table("pfc")) {
    pfc.priorities = fabric.get_joined("pfc", parse_priorities).value_or(0);
    return;
  }
  const TableReader table =
      fabric.table("pfc", {"priorities", "xoff", "xon", "headroom", "watchdog", "watchdog_recovery"});
  table.require_key("priorities", "[3]");
  pfc.priorities = table.get_joined("priorities", parse_priorities).value_or(0);
  pfc.xoff = table.get("xoff", room_for_frames).value_or(pfc.xoff);
  pfc.xon = table.get("xon", any_size).value_or(pfc.xoff - pfc.xoff / 16);
  if (pfc.xon >= pfc.xoff) table.fail("xon", fmt::format("it must be below xoff, which is {}", format_size(pfc.xoff)));
  const auto up_to_an_hour = duration_up_to(std::chrono::hours(1), "60min");
  const auto watchdog = [&](std::string_view text) {
    return settings::parse_watchdog(text) == Duration{} ? Duration{} : up_to_an_hour(text);
  };
  pfc.watchdog.detection = table.get("watchdog", watchdog).value_or(pfc.watchdog.detection);
  pfc.watchdog.recovery = table.get("watchdog_recovery", up_to_an_hour).value_or(pfc.watchdog.recovery);
  pfc.headroom = table.get("headroom", any_size);
  if (pfc.headroom && pfc.priorities != 0) check_headroom(table, *pfc.headroom, topology);
}

}  // namespace

std::vector<std::string_view> switch_keys(std::vector<std::string_view> others) {
  others.insert(others.end(), {"mode", "routing", "latency", "buffer", "queue_limit", "credits", "ecn", "pfc", "ets"});
  return others;
}

void read_switches(const TableReader& fabric, Topology& topology) {
  SwitchSettings& switches = topology.switches;
  switches.mode =
      static_cast<Mode>(fabric.get("mode", settings::choice({"ethernet", "credit", "scheduled"})).value_or(0));
  switches.routing =
      static_cast<Routing>(fabric.get("routing", settings::choice({"ecmp", "spray", "adaptive"})).value_or(0));
  switches.latency = fabric.get("latency", duration_up_to(std::chrono::seconds(1), "1s")).value_or(switches.latency);
  switches.buffer = fabric.get("buffer", room_for_frames).value_or(switches.buffer);
  switches.queue_limit = fabric.get("queue_limit", room_for_frames).value_or(switches.queue_limit);
  switches.credits = fabric.get("credits", room_for_frames);
  switches.ets = fabric.get_joined("ets", EtsSettings::parse).value_or(switches.ets);
  switches.ecn = read_ecn(fabric);
  read_pfc(fabric, topology);
}

}  // namespace uroce::fabric
