#include "figures.hpp"
#include "goodput.hpp"

namespace uroce::results {

MergedResults::MergedResults(const flows::Plan& of, const RunResult& from)
    : plan(of), result(from), interval(flows::Series::for_plan(plan, flows::Series::Merge::sum).interval) {
  for (const flows::Flow& flow : plan.flows) flows.push_back({&flow});
  for (const std::optional<flows::HostResult>& host : result.hosts) {
    all_hosts.push_back(all_hosts.size());
    link_rates.push_back(host ? host->line_rate.value_or(HUGE_VAL) : HUGE_VAL);
    if (!host) continue;
    elapsed = std::max(elapsed, host->elapsed);
    interval = std::max({interval, host->cnps.interval, host->pause_frames.interval});
    for (const flows::FlowTally& tally : host->flows) {
      (tally.is_source ? flows[tally.flow].source : flows[tally.flow].destination) = &tally;
      interval = std::max(
          {interval, tally.pushed.over_time.interval, tally.fetched.over_time.interval, tally.allowed_rate.interval});
    }
  }
  if (result.network) {
    interval = std::max(interval, result.network->dropped_packets.interval);
    for (const LinkResult& link : result.network->links)
      if (link.from_node < link_rates.size()) link_rates[link.from_node] = link.bits_per_second;
  }
  while (elapsed > interval * flows::Series::for_plan(plan, flows::Series::Merge::sum).max_bins) interval *= 2;
  bin_count = (elapsed + interval - Duration(1)) / interval;
  add_goodput(*this);
}

std::optional<std::uint64_t> MergedResults::host_count(std::span<const std::uint32_t> hosts,
                                                       std::string_view name) const {
  std::uint64_t sum = 0;
  for (const std::uint32_t index : hosts) {
    const std::optional<flows::HostResult>& host = result.hosts[index];
    if (!host) return std::nullopt;
    const auto found = host->counts.find(name);
    if (found == host->counts.end()) return std::nullopt;
    sum += found->second;
  }
  return sum;
}

std::span<const FlowEnds> MergedResults::flows_of(std::uint32_t group) const {
  const auto found = std::ranges::equal_range(flows, group, {}, [](const FlowEnds& ends) { return ends.flow->group; });
  return {found.begin(), found.end()};
}

std::vector<std::pair<std::uint32_t, const flows::RankTally*>> MergedResults::ranks_of(std::uint32_t group) const {
  std::vector<std::pair<std::uint32_t, const flows::RankTally*>> ranks;
  for (const std::uint32_t host : plan.groups[group].collective.hosts)
    if (const std::optional<flows::HostResult>& heard = result.hosts[host])
      for (const flows::RankTally& rank : heard->ranks)
        if (rank.group == group) ranks.emplace_back(host, &rank);
  return ranks;
}

std::vector<std::uint64_t> MergedResults::bins_of(flows::Series series) const {
  series.coarsen_to(interval);
  series.bins.resize(bin_count);
  return std::move(series.bins);
}

void MergedResults::merge_into(std::vector<std::uint64_t>& bins, const flows::Series& series) const {
  bins.resize(bin_count);
  std::ranges::transform(bins, bins_of(series), bins.begin(), [&](std::uint64_t one, std::uint64_t other) {
    return series.merge == flows::Series::Merge::sum ? one + other : std::max(one, other);
  });
}

Json MergedResults::gbps_over_time(const std::vector<double>& bytes) const {
  Json rates = Json::array();
  for (std::size_t bin = 0; bin < bytes.size(); ++bin)
    rates.push_back(rounded(8 * bytes[bin] / static_cast<double>(length_of(bin).count())));
  return rates;
}

}  // namespace uroce::results
