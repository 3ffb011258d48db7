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

double mean_listed_size(std::span<const FlowEnds> members, const flows::Plan& plan) {
  double bytes = 0;
  double count = 0;
  for (const FlowEnds& ends : members)
    for (const flows::Arrival& message : plan.messages_of(*ends.flow)) {
      bytes += message.size;
      ++count;
    }
  return bytes / count;
}

/// What the report calls one flow. Listed messages may go between any two hosts, so those of a source are one.
std::vector<std::span<const FlowEnds>> entries_of(std::span<const FlowEnds> flows, const flows::Plan& plan) {
  std::vector<std::span<const FlowEnds>> entries;
  for (; !flows.empty(); flows = flows.subspan(entries.back().size())) {
    const flows::Flow& first = *flows.front().flow;
    entries.emplace_back(flows.begin(), std::find_if(flows.begin() + 1, flows.end(), [&](const FlowEnds& ends) {
                           return !plan.groups[first.group].load.is_listed || ends.flow->group != first.group ||
                                  ends.flow->source != first.source;
                         }));
  }
  return entries;
}

/// With the defaults filled in.
Json settings_of(const Group& group, std::span<const FlowEnds> members, const flows::Plan& plan) {
  Json settings;
  if (group.kind == Group::Kind::collective) {
    settings["operation"] = name_in(flows::Collective::kind_names, group.collective.kind);
    settings["algorithm"] = name_in(flows::Collective::algorithm_names, group.collective.algorithm);
    settings["ranks"] = group.collective.ranks;
    settings["communicators"] = group.collective.hosts.size() / group.collective.ranks;
    settings["qps"] = group.load.qps;
    settings["size"] = group.collective.size;
  } else {
    const flows::Load& load = group.load;
    for (std::size_t operation = 0; operation < load.shares.size(); ++operation)
      if (load.shares[operation] > 0)
        settings["operation"][std::string(flows::operation_names[operation])] = load.shares[operation];
    settings["mean_size"] = rounded(load.is_listed ? mean_listed_size(members, plan) : load.sizes.mean());
    settings["qps"] = load.qps;
    settings["depth"] = load.depth;
    settings["rate_gbps"] = load.rate > 0 ? Json(load.rate / 1e9) : Json();
    settings["arrivals"] = load.poisson ? "poisson" : "even";
    settings["burst"] = load.burst;
    settings["count"] = load.count > 0 ? Json(load.count) : Json();
  }
  settings["transport"] = to_lower(name_of(group.load.transport));
  settings["start_us"] = microseconds(group.start);
  settings["dscp"] = group.connection.path.traffic_class >> 2;
  return settings;
}

/// An iteration takes as long as its slowest rank's mean.
void add_collective_figures(Json& figures, std::uint32_t index, const MergedResults& run) {
  const flows::Collective& collective = run.plan.groups[index].collective;
  std::vector<flows::RankTally> ranks;
  for (const auto& [host, rank] : run.ranks_of(index)) ranks.push_back(*rank);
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
  Time finished{};
  for (const flows::RankTally& rank : ranks) finished = std::max(finished, rank.finished.value_or(never));
  figures["finished_us"] = null_unless(all_heard && finished != never, microseconds(finished));
  figures["held_up_by"] = straggler_of(index, run);
}

void add_figures(Json& entry, const Group& group, Json figures) {
  for (const auto& item : figures.items()) entry[item.key()] = std::move(item.value());
  if (group.kind == Group::Kind::storage) entry["iops"] = Json(entry["messages_per_second"]);
}

}  // namespace

Json flows_section(const MergedResults& run) {
  Json section = Json::array();
  for (const std::span<const FlowEnds> parts : entries_of(run.flows, run.plan)) {
    const FlowEnds& ends = parts.front();
    const Group& group = run.plan.groups[ends.flow->group];
    Json entry;
    entry["name"] = group.name;
    entry["source"] = run.plan.hosts[ends.flow->source].name;
    entry["destination"] = parts.size() == 1 ? run.plan.destination_name(*ends.flow) : counted(parts.size(), "host");
    add_figures(entry, group, figures_of(parts, run, false));
    entry["source_qps"] = parts.size() == 1 && ends.source != nullptr ? Json(ends.source->qps) : Json();
    entry["destination_qps"] = parts.size() == 1 && ends.destination != nullptr ? Json(ends.destination->qps) : Json();
    const bool connected = ends.source != nullptr && ends.source->path_mtu != 0;
    entry["path_mtu"] = connected ? Json(ends.source->path_mtu) : Json();
    entry["recovery"] = connected ? Json(name_of(ends.source->recovery)) : Json();
    for (const FlowEnds& part : parts)
      if (entry["error"].is_null()) entry["error"] = error_of(part);
    entry["series"]["allowed_gbps"] = parts.size() == 1 ? allowed_gbps_of(ends, run) : Json::array();
    section.push_back(std::move(entry));
  }
  return section;
}

Json groups_section(const MergedResults& run) {
  Json section = Json::array();
  for (std::uint32_t index = 0; index < run.plan.groups.size(); ++index) {
    const Group& group = run.plan.groups[index];
    const auto members = run.flows_of(index);
    Json entry;
    entry["name"] = group.name;
    entry["kind"] = name_in(Group::kind_names, group.kind);
    entry["flow_count"] = entries_of(members, run.plan).size();
    add_figures(entry, group, figures_of({members.begin(), members.end()}, run, true));
    if (group.kind == Group::Kind::collective) add_collective_figures(entry, index, run);
    if (group.kind == Group::Kind::flow) add_slowdown(entry, index, run);
    entry["settings"] = settings_of(group, members, run.plan);
    section.push_back(std::move(entry));
  }
  return section;
}

}  // namespace uroce::results
