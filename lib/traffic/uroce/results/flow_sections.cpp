#include <uroce/flows/collective_schedule.hpp>

#include "sections.hpp"

namespace uroce::results {
namespace {

using flows::Group;

template <typename Names, typename Enum>
std::string_view name_in(const Names& names, Enum value) {
  return names[static_cast<std::size_t>(value)];
}

/// The end that found wrong data closes the connection, which is all that the other end sees.
Json error_of(const FlowEnds& ends) {
  const bool destination_first = ends.destination != nullptr && ends.destination->found_wrong_data;
  for (const flows::FlowTally* end : {destination_first ? ends.destination : ends.source, ends.destination})
    if (end != nullptr && !end->error.empty()) return end->error;
  return {};
}

/// Each QP has a rate of its own, and together they get no more than their link's.
Json allowed_gbps_of(const FlowEnds& ends, const MergedResults& run) {
  Json rates = Json::array();
  if (ends.source == nullptr || ends.source->allowed_rate.bins.empty()) return rates;
  const double most = run.link_rates[ends.flow->source];
  for (const std::uint64_t rate : run.bins_of(ends.source->allowed_rate))
    rates.push_back(rate == 0 ? Json() : Json(rounded(std::min(static_cast<double>(rate), most) / 1e9)));
  return rates;
}

/// With the defaults filled in.
Json settings_of(const Group& group) {
  Json settings;
  if (group.kind == Group::Kind::collective) {
    settings["operation"] = name_in(flows::Collective::kind_names, group.collective.kind);
    settings["algorithm"] = name_in(flows::Collective::algorithm_names, group.collective.algorithm);
    settings["ranks"] = group.collective.hosts.size();
    settings["size"] = group.collective.size;
  } else {
    const flows::Load& load = group.load;
    for (std::size_t operation = 0; operation < load.shares.size(); ++operation)
      if (load.shares[operation] > 0)
        settings["operation"][std::string(flows::operation_names[operation])] = load.shares[operation];
    settings["mean_size"] = rounded(load.sizes.mean());
    settings["qps"] = load.qps;
    settings["depth"] = load.depth;
    settings["rate_gbps"] = load.rate > 0 ? Json(load.rate / 1e9) : Json();
    settings["arrivals"] = load.poisson ? "poisson" : "even";
    settings["burst"] = load.burst;
    settings["count"] = load.count > 0 ? Json(load.count) : Json();
  }
  settings["start_us"] = microseconds(group.start);
  settings["dscp"] = group.connection.path.traffic_class >> 2;
  return settings;
}

/// An iteration takes as long as its slowest rank's mean.
void add_collective_figures(Json& figures, std::uint32_t index, const MergedResults& run) {
  const flows::Collective& collective = run.plan.groups[index].collective;
  std::vector<flows::RankTally> ranks;
  for (const std::uint32_t host : collective.hosts)
    if (const std::optional<flows::HostResult>& result = run.result.hosts[host])
      std::ranges::copy_if(result->ranks, std::back_inserter(ranks),
                           [&](const auto& rank) { return rank.group == index; });
  const bool all_heard = ranks.size() == collective.hosts.size();
  const std::uint64_t iterations =
      all_heard ? std::ranges::min(ranks, {}, &flows::RankTally::iterations).iterations : 0;
  double nanoseconds = 0;
  for (const flows::RankTally& rank : ranks)
    if (iterations > 0)
      nanoseconds =
          std::max(nanoseconds, static_cast<double>(rank.time.count()) / static_cast<double>(rank.iterations));
  const auto timed = [&](double figure) { return nanoseconds > 0 ? Json(rounded(figure)) : Json(); };
  figures["iterations"] = all_heard ? Json(iterations) : Json();
  figures["iteration_us"] = timed(nanoseconds / 1e3);
  const double bandwidth = collective.size / std::max(nanoseconds, 1.0);
  figures["algorithm_gbytes_per_second"] = timed(bandwidth);
  figures["bus_gbytes_per_second"] = timed(bandwidth * flows::bus_factor(collective));
}

void add_figures(Json& entry, const Group& group, Json figures) {
  for (const auto& item : figures.items()) entry[item.key()] = std::move(item.value());
  if (group.kind == Group::Kind::storage) entry["iops"] = Json(entry["messages_per_second"]);
}

}  // namespace

Json flows_section(const MergedResults& run) {
  Json section = Json::array();
  for (const FlowEnds& ends : run.flows) {
    const Group& group = run.plan.groups[ends.flow->group];
    Json entry;
    entry["name"] = group.name;
    entry["source"] = run.plan.hosts[ends.flow->source].name;
    entry["destination"] = run.plan.destination_name(*ends.flow);
    add_figures(entry, group, figures_of(std::span(&ends, 1), run, false));
    entry["source_qps"] = ends.source != nullptr ? Json(ends.source->qps) : Json();
    entry["destination_qps"] = ends.destination != nullptr ? Json(ends.destination->qps) : Json();
    const bool connected = ends.source != nullptr && ends.source->path_mtu != 0;
    entry["path_mtu"] = connected ? Json(ends.source->path_mtu) : Json();
    entry["recovery"] = connected ? Json(name_of(ends.source->recovery)) : Json();
    entry["error"] = error_of(ends);
    entry["series"]["allowed_gbps"] = allowed_gbps_of(ends, run);
    section.push_back(std::move(entry));
  }
  return section;
}

Json groups_section(const MergedResults& run) {
  Json section = Json::array();
  for (std::uint32_t index = 0; index < run.plan.groups.size(); ++index) {
    const Group& group = run.plan.groups[index];
    const auto members =
        std::ranges::equal_range(run.flows, index, {}, [](const FlowEnds& ends) { return ends.flow->group; });
    Json entry;
    entry["name"] = group.name;
    entry["kind"] = name_in(Group::kind_names, group.kind);
    entry["flow_count"] = members.size();
    add_figures(entry, group, figures_of({members.begin(), members.end()}, run, true));
    if (group.kind == Group::Kind::collective) add_collective_figures(entry, index, run);
    entry["settings"] = settings_of(group);
    section.push_back(std::move(entry));
  }
  return section;
}

}  // namespace uroce::results
