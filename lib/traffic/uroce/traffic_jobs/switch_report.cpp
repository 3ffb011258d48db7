#include <fmt/format.h>

#include <uroce/base/text.hpp>

#include "switch_job.hpp"

namespace uroce::jobs {
namespace {

struct SwitchPortRow {
  std::string name;
  /// Only for a port that faces a host.
  std::string link{};
  LinkLosses losses{};
  fabric::PortStatistics sent{};
  fabric::PortStatistics received{};
};

std::vector<SwitchPortRow> switch_port_rows(const fabric::LiveSwitch& live, const std::vector<std::string>& links) {
  const fabric::Network& network = live.network();
  const fabric::Topology& topology = network.topology();
  std::vector<SwitchPortRow> rows;
  for (fabric::PortId port = 0; port < topology.port_count(); ++port) {
    if (topology.is_host(topology.node_at(port))) continue;
    const fabric::NodeId peer = topology.node_at(fabric::far_end(port));
    SwitchPortRow row{.name = topology.names[topology.node_at(port)] + '>' + topology.names[peer],
                      .sent = network.statistics(port),
                      .received = network.statistics(fabric::far_end(port))};
    if (topology.is_host(peer)) {
      row.link = links[peer];
      row.losses = live.link(peer).losses();
      // To the user, the NIC that stands in for the host is part of this port.
      row.sent += {.drops = row.received.drops};
    }
    rows.push_back(std::move(row));
  }
  return rows;
}

void add_switch_counts(Json& json, const fabric::PortStatistics& counts) {
  json.update({{"tx_packets", counts.packets},
               {"tx_bytes", counts.bytes},
               {"ecn_marks", counts.ecn_marks},
               {"pause_frames", counts.pause_frames},
               {"paused_seconds", to_seconds(counts.time_paused)},
               {"watchdog_events", counts.watchdog_events},
               {"peak_queue_bytes", counts.peak_queued_bytes},
               {"dropped_packets", counts.dropped()}});
  for (std::size_t cause = 0; cause < counts.drops.size(); ++cause)
    json["drops"][std::string(fabric::drop_cause_names[cause])] = counts.drops[cause];
}

}  // namespace

Json SwitchJob::report_json() const {
  Json json{{"ok", true}, {"seconds", to_seconds(elapsed_)}};
  add_switch_counts(json, switch_.network().totals());
  for (const SwitchPortRow& row : switch_port_rows(switch_, link_names_)) {
    json["ports"].push_back({{"name", row.name},
                             {"link", row.link.empty() ? Json() : Json(row.link)},
                             {"rx_packets", row.received.packets},
                             {"rx_bytes", row.received.bytes},
                             {"rx_missed", row.losses.rx_missed},
                             {"tx_discarded", row.losses.tx_discarded}});
    add_switch_counts(json["ports"].back(), row.sent);
  }
  return json;
}

std::vector<std::string> SwitchJob::report_lines() const {
  std::vector<std::string> lines;
  constexpr std::string_view layout = "{:<14} {:<16} {:>11} {:>11} {:>9} {:>9} {:>9} {:>12}";
  lines.push_back(fmt::format(layout, "port", "link", "received", "sent", "marked", "pauses", "dropped", "peak queue"));
  LinkLosses losses;
  for (const SwitchPortRow& row : switch_port_rows(switch_, link_names_)) {
    lines.push_back(fmt::format(layout, row.name, printable(row.link), row.received.packets, row.sent.packets,
                                row.sent.ecn_marks, row.sent.pause_frames, row.sent.dropped(),
                                fmt::format("{} B", row.sent.peak_queued_bytes)));
    losses += row.losses;
  }
  const fabric::PortStatistics totals = switch_.network().totals();
  const auto add_if_any = [&](std::string_view name, std::uint64_t value) {
    if (value != 0) lines.push_back(fmt::format("{}: {}", name, value));
  };
  for (std::size_t cause = 0; cause < totals.drops.size(); ++cause)
    add_if_any(fmt::format("Dropped for {}", fabric::drop_cause_names[cause]), totals.drops[cause]);
  add_if_any("Times that the watchdog fired", totals.watchdog_events);
  losses.for_each([&](std::string_view, std::string_view meaning, std::uint64_t value) { add_if_any(meaning, value); });
  return lines;
}

}  // namespace uroce::jobs
