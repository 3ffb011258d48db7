// Why a run was slow: pauses that spread to other flows, paths that collided, and ranks that held others up.
#include <cmath>
#include <map>
#include <set>

#include "sections.hpp"

namespace uroce::results {
namespace {

constexpr std::size_t most_listed = 64;
/// A shorter pause, as a share of the run, explains nothing.
constexpr double notable_pause = 0.01;
/// How far above the rest a link's load or a rank's start must be.
constexpr double notable_ratio = 1.25;
/// The same for a rank's time for each byte, which congestion control alone makes uneven.
constexpr double notable_pace = 1.5;
/// A shorter queue is no congestion.
constexpr std::uint64_t notable_queue_bytes = 32 << 10;

Json ends_of(const LinkResult& link) { return {{"from", link.from}, {"to", link.to}}; }

Duration time_paused(const LinkResult& link) { return Duration(link.counts.at("paused_ns")); }

Json name_flow(const flows::Flow& flow, const flows::Plan& plan) {
  return {{"name", plan.groups[flow.group].name},
          {"source", plan.hosts[flow.source].name},
          {"destination", plan.destination_name(flow)}};
}

/// The flow of each stream, or null.
std::vector<const flows::Flow*> flows_of_streams(const NetworkResult& network, const MergedResults& run) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, const flows::Flow*> by_qp;
  for (const FlowEnds& ends : run.flows)
    for (const flows::FlowTally* end : {ends.source, ends.destination})
      for (std::size_t index = 0; end != nullptr && index < end->qps.size(); ++index)
        by_qp[{end->is_source ? ends.flow->source : ends.flow->destination, end->qps[index]}] = ends.flow;
  std::vector<const flows::Flow*> flows(network.streams.size());
  std::ranges::transform(network.streams, flows.begin(),
                         [&](const StreamResult& stream) { return by_qp[{stream.destination, stream.qp}]; });
  return flows;
}

/// Paused links, each held by the next one's queue. The last is the congested port, which only a host may have paused.
struct PauseChain {
  PauseChain(std::uint32_t first, const NetworkResult& network) : links{first} {
    while (const std::optional<std::uint32_t> cause = network.links[links.back()].pause_cause) {
      is_deadlock = std::ranges::count(links, *cause) != 0;
      if (is_deadlock) break;
      const Duration before = time_paused(network.links[links.back()]);
      links.push_back(*cause);
      // A port that was hardly paused filled its queue by itself.
      if (time_paused(network.links[*cause]) < before / 10) break;
    }
  }

  /// Whether the stream's own packets have no part in the congestion, as far as its path is known.
  bool spares(const StreamResult& stream, const NetworkResult& network, std::size_t hosts) const {
    return is_deadlock || (std::ranges::count(stream.links, links.back()) == 0 &&
                           (stream.is_whole || network.links[links.back()].to_node < hosts));
  }

  std::vector<std::uint32_t> links;
  bool is_deadlock = false;
};

Json describe_victim(const flows::Flow& flow, const PauseChain& chain, const NetworkResult& network,
                     const MergedResults& run) {
  const LinkResult& last = network.links[chain.links.back()];
  const bool is_held_by_host = last.to_node < run.plan.hosts.size() && time_paused(last) > Duration{};
  Json victim = name_flow(flow, run.plan);
  victim["cause"] = is_held_by_host ? "receiver" : "congestion";
  if (chain.is_deadlock) victim["cause"] = "deadlock";
  victim["congested_port"] = ends_of(last);
  victim["pauses"] = Json::array();
  for (const std::uint32_t index : chain.links) {
    if (index == chain.links.back() && !chain.is_deadlock && !is_held_by_host) break;
    victim["pauses"].emplace_back(ends_of(network.links[index]))["paused_us"] =
        microseconds(time_paused(network.links[index]));
  }
  return victim;
}

void add_victims(Json& summary, const NetworkResult& network, std::span<const flows::Flow* const> flows,
                 const MergedResults& run) {
  std::map<std::uint32_t, PauseChain> chains;
  for (std::uint32_t link = 0; link < network.links.size(); ++link)
    if (to_seconds(time_paused(network.links[link])) > notable_pause * to_seconds(run.elapsed))
      chains.try_emplace(link, link, network);

  // For each flow, the link on its way that was paused for longest because of others.
  std::map<const flows::Flow*, std::pair<Duration, std::uint32_t>> worst;
  for (std::size_t index = 0; index < flows.size(); ++index)
    for (const std::uint32_t link : network.streams[index].links)
      if (flows[index] != nullptr && chains.contains(link) &&
          chains.at(link).spares(network.streams[index], network, run.plan.hosts.size()))
        worst[flows[index]] = std::max(worst[flows[index]], {time_paused(network.links[link]), link});

  std::vector<std::pair<const flows::Flow*, std::pair<Duration, std::uint32_t>>> victims(worst.begin(), worst.end());
  std::ranges::stable_sort(victims, std::greater(), [](const auto& victim) { return victim.second.first; });
  summary["victim_flows"] = victims.size();
  for (const auto& [flow, pause] : std::span(victims).first(std::min(victims.size(), most_listed)))
    summary["victims"].push_back(describe_victim(*flow, chains.at(pause.second), network, run));
}

void add_collisions(Json& summary, const NetworkResult& network, std::span<const flows::Flow* const> flows,
                    const MergedResults& run) {
  struct Load {
    std::uint64_t bytes = 0;
    std::size_t qps = 0;
    std::set<const flows::Flow*> flows{};
  };
  std::map<std::uint32_t, Load> loads;
  for (std::size_t index = 0; index < flows.size(); ++index)
    for (const std::uint32_t link : network.streams[index].hashed_links) {
      loads[link].bytes += network.streams[index].bytes;
      ++loads[link].qps;
      if (flows[index] != nullptr) loads[link].flows.insert(flows[index]);
    }

  // The worst is the one that carries the most bytes beyond its share.
  std::multimap<double, std::uint32_t, std::greater<>> collided;
  for (const auto& [index, load] : loads) {
    const LinkResult& link = network.links[index];
    const double ratio = rounded(static_cast<double>(load.bytes) / link.even_bytes);
    if (load.qps > 1 && ratio > notable_ratio && std::ranges::max(link.queue_bytes.bins) > notable_queue_bytes)
      collided.emplace(static_cast<double>(load.bytes) - link.even_bytes, index);
  }
  summary["collided_links"] = collided.size();
  for (const auto& [excess, index] : collided) {
    if (summary["collisions"].size() == most_listed) break;
    Json& entry = summary["collisions"].emplace_back(ends_of(network.links[index]));
    entry["qps"] = loads[index].qps;
    entry["times_even_share"] = rounded(1 + excess / network.links[index].even_bytes);
    entry["flows"] = Json::array();
    for (const flows::Flow* flow : loads[index].flows)
      if (entry["flows"].size() < 8) entry["flows"].push_back(name_flow(*flow, run.plan));
  }
}

/// The host with the highest value, and the median.
std::tuple<std::uint32_t, double, double> highest_and_median(const std::map<std::uint32_t, double>& by_host) {
  std::vector<double> values(by_host.size());
  std::ranges::transform(by_host, values.begin(), [](const auto& entry) { return entry.second; });
  std::ranges::sort(values);
  const auto highest = std::ranges::max_element(by_host, {}, [](const auto& entry) { return entry.second; });
  return {highest->first, highest->second, values[(values.size() - 1) / 2]};
}

/// Over a rank's flows in both directions, since a slow link slows both.
struct RankPace {
  /// Of the logarithms of the time that each flow took for a byte.
  double sum = 0;
  double weight = 0;
};

/// A WRITE's latency would not do, because its wait behind the rank's own earlier ones depends on the rank's role.
std::map<std::uint32_t, RankPace> paces_of(std::uint32_t group, const MergedResults& run) {
  std::map<std::uint32_t, RankPace> paces;
  for (const FlowEnds& ends : run.flows_of(group)) {
    if (ends.source == nullptr || ends.source->bytes == 0 || ends.source->writing <= Duration{}) continue;
    const double pace = std::log(to_seconds(ends.source->writing) / static_cast<double>(ends.source->bytes));
    // Where only one flow is slow, its receiver is the likelier cause.
    for (const auto& [host, weight] : {std::pair{ends.flow->source, 1.0}, {ends.flow->destination, 1.1}}) {
      paces[host].sum += weight * pace;
      paces[host].weight += weight;
    }
  }
  return paces;
}

}  // namespace

void add_diagnosis(Json& summary, const MergedResults& run) {
  for (const char* key : {"victim_flows", "collided_links"}) summary[key] = nullptr;
  for (const char* key : {"victims", "collisions"}) summary[key] = Json::array();
  if (!run.result.network) return;
  const std::vector<const flows::Flow*> flows = flows_of_streams(*run.result.network, run);
  add_victims(summary, *run.result.network, flows, run);
  add_collisions(summary, *run.result.network, flows, run);
}

Json straggler_of(std::uint32_t group, const MergedResults& run) {
  const flows::Collective& collective = run.plan.groups[group].collective;
  const auto blame = [&](std::uint32_t host, const char* cause, const char* key, double amount) -> Json {
    const std::size_t rank = (std::ranges::find(collective.hosts, host) - collective.hosts.begin()) % collective.ranks;
    return {{"host", run.plan.hosts[host].name}, {"rank", rank}, {"cause", cause}, {key, rounded(amount)}};
  };
  std::map<std::uint32_t, double> starts;
  double longest = 0;
  for (const auto& [host, rank] : run.ranks_of(group)) {
    if (rank->began) starts[host] = microseconds(*rank->began);
    longest = std::max(longest, microseconds(rank->time));
  }
  if (starts.empty()) return {};
  if (const auto [host, latest, usual] = highest_and_median(starts); latest - usual > longest * (1 - 1 / notable_ratio))
    return blame(host, "late_start", "late_by_us", latest - usual);
  const std::map<std::uint32_t, RankPace> paces = paces_of(group, run);
  if (paces.empty()) return {};
  std::map<std::uint32_t, double> means;
  for (const auto& [host, pace] : paces) means[host] = pace.sum / pace.weight;
  const double usual = std::get<2>(highest_and_median(means));
  // A slow rank's neighbour may have no other flow, so blame the one that explains the most slow flows.
  std::map<std::uint32_t, double> excess;
  for (const auto& [host, pace] : paces) excess[host] = pace.sum - pace.weight * (usual + std::log(notable_pace));
  const std::uint32_t host = std::get<0>(highest_and_median(excess));
  return excess[host] > 0 ? blame(host, "slow_transfers", "times_slower", std::exp(means[host] - usual)) : Json();
}

}  // namespace uroce::results
