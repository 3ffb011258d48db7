#include <uroce/fabric/sizing.hpp>

#include "sections.hpp"

namespace uroce::results {
namespace {

/// Only the links with the deepest queues have series of their own.
constexpr std::size_t links_with_series = 16;

std::optional<double> utilisation_of(std::uint64_t wire_bytes, double bits_per_second, const MergedResults& run) {
  if (run.elapsed <= run.plan.warmup) return std::nullopt;
  // A frame counts when it starts, so the last may stick out of the run.
  return rounded(std::min(
      1.0, 8.0 * static_cast<double>(wire_bytes) / bits_per_second / to_seconds(run.elapsed - run.plan.warmup)));
}

/// Of the busier direction of its link.
std::optional<double> utilisation_of(const flows::HostResult& host, const MergedResults& run) {
  provider::Counts counts = host.measured_counts;
  if (!host.line_rate || !counts.contains("tx_bytes")) return std::nullopt;
  return utilisation_of(std::max(counts["tx_bytes"] + counts["tx_packets"] * fabric::frame_overhead_bytes,
                                 counts["rx_bytes"] + counts["rx_packets"] * fabric::frame_overhead_bytes),
                        *host.line_rate, run);
}

std::uint64_t peak_of(const LinkResult& link) {
  return link.queue_bytes.bins.empty() ? 0 : std::ranges::max(link.queue_bytes.bins);
}

void add_links(Json& summary, const NetworkResult& network, const MergedResults& run) {
  std::vector<const LinkResult*> deepest;
  deepest.reserve(network.links.size());
  for (const LinkResult& link : network.links) deepest.push_back(&link);
  std::ranges::sort(deepest, {}, [](const LinkResult* link) { return std::pair(~peak_of(*link), link); });
  deepest.resize(std::min(deepest.size(), links_with_series));

  Json links = Json::array();
  provider::Counts totals;
  std::optional<double> busiest;
  std::vector<std::uint64_t> queue_bytes;
  std::vector<std::uint64_t> pause_frames;
  for (const LinkResult& link : network.links) {
    const std::optional<double> utilisation = utilisation_of(link.measured_wire_bytes, link.bits_per_second, run);
    busiest = std::max(busiest, utilisation);
    provider::add_counts(totals, link.counts);
    run.merge_into(queue_bytes, link.queue_bytes);
    run.merge_into(pause_frames, link.pause_frames);

    Json entry;
    entry["from"] = link.from;
    entry["to"] = link.to;
    entry["rate_gbps"] = rounded(link.bits_per_second / 1e9);
    entry["utilisation"] = or_null(utilisation);
    entry["peak_queue_bytes"] = peak_of(link);
    for (const char* key : {"dropped_packets", "ecn_marks", "trimmed_packets", "pause_frames", "watchdog_events"})
      entry[key] = link.counts.at(key);
    entry["paused_us"] = microseconds(Duration(link.counts.at("paused_ns")));
    if (std::ranges::count(deepest, &link) != 0) {
      entry["series"]["queue_bytes"] = run.bins_of(link.queue_bytes);
      entry["series"]["pause_frames"] = run.bins_of(link.pause_frames);
    }
    links.push_back(std::move(entry));
  }
  summary["utilisation"] = or_null(busiest);
  for (const char* key : {"dropped_packets", "ecn_marks", "trimmed_packets", "pause_frames"})
    summary[key] = totals[key];
  summary["watchdog_events"] =
      totals["watchdog_events"] + run.host_count(run.all_hosts, "pause_watchdog_events").value_or(0);
  summary["peak_queue_bytes"] = deepest.empty() ? 0 : peak_of(*deepest.front());
  summary["drops"] = network.drops;
  summary["series"]["pause_frames"] = pause_frames;
  summary["series"]["queue_bytes"] = queue_bytes;
  summary["series"]["dropped_packets"] = run.bins_of(network.dropped_packets);
  summary["links"] = std::move(links);
}

/// Null unless every host has kept it.
Json series_of_hosts(flows::Series flows::HostResult::* series, const MergedResults& run) {
  std::vector<std::uint64_t> sum;
  for (const std::optional<flows::HostResult>& host : run.result.hosts) {
    if (!host || ((*host).*series).bins.empty()) return {};
    run.merge_into(sum, (*host).*series);
  }
  return sum;
}

/// A real network's switches cannot be read, so only the hosts' counters are used.
void add_hosts_view(Json& summary, const MergedResults& run) {
  std::optional<double> busiest;
  for (const std::optional<flows::HostResult>& host : run.result.hosts)
    if (host) busiest = std::max(busiest, utilisation_of(*host, run));
  const std::optional<std::uint64_t> sent = run.host_count(run.all_hosts, "tx_pause_frames");
  const std::optional<std::uint64_t> received = run.host_count(run.all_hosts, "rx_pause_frames");
  summary["utilisation"] = or_null(busiest);
  summary["pause_frames"] = sent && received ? Json(*sent + *received) : Json();
  summary["watchdog_events"] = or_null(run.host_count(run.all_hosts, "pause_watchdog_events"));
  for (const char* key : {"dropped_packets", "ecn_marks", "trimmed_packets", "peak_queue_bytes", "drops"})
    summary[key] = nullptr;
  summary["series"]["pause_frames"] = series_of_hosts(&flows::HostResult::pause_frames, run);
  for (const char* key : {"queue_bytes", "dropped_packets"}) summary["series"][key] = nullptr;
  summary["links"] = Json::array();
}

}  // namespace

Json hosts_section(const MergedResults& run) {
  Json section = Json::array();
  for (const std::uint32_t index : run.all_hosts) {
    const std::optional<flows::HostResult>& result = run.result.hosts[index];
    const bool is_timed = result && !run.result.is_simulated() && run.elapsed > Duration{};
    Json entry;
    entry["name"] = run.plan.hosts[index].name;
    entry["reported"] = result.has_value();
    entry["machine"] = result && !result->machine.empty() ? Json(result->machine) : Json();
    entry["utilisation"] = result ? or_null(utilisation_of(*result, run)) : Json();
    entry["cpu_seconds"] = result ? or_null(result->cpu_seconds) : Json();
    entry["busy_share"] =
        is_timed ? Json(rounded(std::min(1.0, to_seconds(result->busy) / to_seconds(run.elapsed)))) : Json();
    entry["counters"] = result ? Json(result->counts) : Json();
    section.push_back(std::move(entry));
  }
  return section;
}

void add_network(Json& summary, const MergedResults& run) {
  summary["series"]["cnps"] = series_of_hosts(&flows::HostResult::cnps, run);
  if (run.result.network)
    add_links(summary, *run.result.network, run);
  else
    add_hosts_view(summary, run);
}

}  // namespace uroce::results
