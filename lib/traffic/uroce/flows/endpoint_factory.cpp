#include "endpoint_factory.hpp"

#include <map>

#include <uroce/flows/copier.hpp>
#include <uroce/flows/messages.hpp>
#include <uroce/flows/ping_pong.hpp>
#include <uroce/flows/prober.hpp>
#include <uroce/flows/rank.hpp>
#include <uroce/flows/storage_initiator.hpp>
#include <uroce/flows/storage_target.hpp>

namespace uroce::flows {
namespace {

Needs needs_of_end(const Plan& plan, const Flow& flow, bool is_source) {
  if (plan.is_preflight) return Prober::needs();
  const Group& group = plan.groups[flow.group];
  if (group.kind == Group::Kind::collective) return Rank::needs_of_flow(group);
  if (group.kind == Group::Kind::storage) return StorageLayout(group).needs(is_source);
  if (group.copy != nullptr) return Copier::needs();
  if (group.load.ping_pong) return PingPong::needs(group.load);
  return MessageLayout(group.load, flow).needs(is_source);
}

std::unique_ptr<FlowEndpoint> make_end(HostResources& resources, std::uint32_t flow, bool is_source) {
  if (resources.plan.is_preflight) return std::make_unique<Prober>(resources, flow, is_source);
  const Group& group = resources.plan.group_of(flow);
  if (group.kind == Group::Kind::storage) {
    if (is_source) return std::make_unique<StorageInitiator>(resources, flow, StorageLayout(group));
    return std::make_unique<StorageTarget>(resources, flow, StorageLayout(group));
  }
  if (group.copy != nullptr) return std::make_unique<Copier>(resources, flow);
  if (group.load.ping_pong) return std::make_unique<PingPong>(resources, flow, is_source);
  const MessageLayout layout(group.load, resources.plan.flows[flow]);
  if (is_source || group.load.both_ways) return std::make_unique<MessageSource>(resources, flow, is_source, layout);
  return std::make_unique<MessageTarget>(resources, flow, layout);
}

/// `demand_for` gives null for a host that is of no interest.
void add_demands(const Plan& plan, const auto& demand_for) {
  for (const Flow& flow : plan.flows) {
    if (Demand* source = demand_for(flow.source)) source->add(needs_of_end(plan, flow, true));
    if (Demand* destination = demand_for(flow.destination); destination != nullptr && !plan.groups[flow.group].target)
      destination->add(needs_of_end(plan, flow, false));
  }
  for (const Group& group : plan.groups)
    for (const std::uint32_t host : group.collective.hosts)
      if (Demand* rank = demand_for(host)) rank->bytes += Rank::bytes_for(group.collective);
}

}  // namespace

std::vector<Demand> demands_of(const Plan& plan) {
  std::vector<Demand> demands(plan.hosts.size());
  add_demands(plan, [&](std::uint32_t host) { return &demands[host]; });
  return demands;
}

Demand demand_of(const Plan& plan, std::uint32_t host) {
  Demand demand;
  add_demands(plan, [&](std::uint32_t other) { return other == host ? &demand : nullptr; });
  return demand;
}

std::vector<std::unique_ptr<FlowEndpoint>> make_endpoints(HostResources& resources, std::uint32_t host) {
  const Plan& plan = resources.plan;
  std::vector<std::unique_ptr<FlowEndpoint>> endpoints;
  for (std::uint32_t flow = 0; flow < plan.flows.size(); ++flow) {
    if (plan.flows[flow].source != host && plan.flows[flow].destination != host) continue;
    if (plan.group_of(flow).kind == Group::Kind::collective) continue;
    if (plan.flows[flow].source == host) endpoints.push_back(make_end(resources, flow, true));
    if (plan.flows[flow].destination == host && !plan.group_of(flow).target)
      endpoints.push_back(make_end(resources, flow, false));
  }
  std::map<std::uint32_t, FlowEndpoint*> ranks;
  for (std::uint32_t group = 0; group < plan.groups.size(); ++group) {
    const Collective& collective = plan.groups[group].collective;
    if (std::ranges::count(collective.hosts, host) == 0) continue;
    FlowEndpoint& rank = *endpoints.emplace_back(std::make_unique<Rank>(resources, group, host));
    ranks[group] = &rank;
    for (const std::uint32_t earlier : collective.after)
      if (ranks.contains(earlier)) rank.follow(*ranks[earlier]);
  }
  return endpoints;
}

}  // namespace uroce::flows
