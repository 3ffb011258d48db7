#include "flow_endpoint.hpp"

namespace uroce::flows {

FlowEndpoint::End& FlowEndpoint::add_end(std::uint32_t flow, bool is_source, const Needs& needs) {
  const Payload none{Series::for_plan(resources.plan, Series::Merge::sum)};
  End& end = ends.emplace_back(End{.tally = {.flow = flow,
                                             .is_source = is_source,
                                             .pushed = none,
                                             .fetched = none,
                                             .allowed_rate = Series::for_plan(resources.plan, Series::Merge::peak)}});
  for (std::uint32_t qp_index = 0; qp_index < needs.qps; ++qp_index) {
    FlowQp& qp = resources.add_qp({.flow = flow, .index_in_flow = qp_index, .is_source = is_source, .owner = this},
                                  needs.capacity);
    end.qps.push_back(&qp);
    end.tally.qps.push_back(qp.endpoint->number());
  }
  return end;
}

void FlowEndpoint::count(End& end, std::uint32_t messages, std::uint64_t bytes, Time due, Time now) const {
  FlowTally& tally = end.tally;
  if (now <= resources.plan.warmup) return;
  tally.messages += messages;
  tally.bytes += bytes;
  const Duration latency = now - due;
  tally.latencies.add(latency, messages);
  if (const Duration last = std::exchange(end.last_latency, latency); last >= Duration{}) {
    tally.latency_changes += abs(latency - last);
    ++tally.latency_change_count;
  }
}

std::uint64_t FlowEndpoint::add_arrivals(const End& end, FlowTally& into, Time now) const {
  if (!resources.plan.has_one_clock || resources.plan.is_single_flow) return 0;
  std::uint64_t arrived = 0;
  for (const FlowQp* qp : end.qps) arrived += qp->endpoint->arrived_bytes();
  const std::uint64_t added = arrived - std::min(arrived, end.control_bytes + end.counted_bytes);
  if (added != 0) (into.is_source ? into.fetched : into.pushed).add(sampled_at_, now, added, resources.plan.warmup);
  return added;
}

void FlowEndpoint::sample(Time now) {
  if (failed()) return;
  for (End& end : ends) {
    end.counted_bytes += add_arrivals(end, end.tally, now);
    double allowed = 0;
    const bool all_limited = std::ranges::all_of(end.qps, [&](const FlowQp* qp) {
      const double rate = qp->endpoint->congestion_rate();
      allowed += rate;
      return rate > 0;
    });
    if (all_limited) end.tally.allowed_rate.add(now, static_cast<std::uint64_t>(allowed));
  }
  sampled_at_ = now;
}

void FlowEndpoint::fail(std::string_view cause, bool wrong_data, Time now) {
  for (End& end : ends) {
    read_qps(end, end.tally);
    add_arrivals(end, end.tally, now);
    end.tally.error = cause;
    end.tally.found_wrong_data = wrong_data;
    for (FlowQp* qp : end.qps) qp->endpoint.reset();
  }
  failed_at_ = now;
}

void FlowEndpoint::report(HostResult& into, Time now) const {
  for (const End& end : ends) {
    FlowTally& tally = into.flows.emplace_back(end.tally);
    if (failed()) continue;
    read_qps(end, tally);
    add_arrivals(end, tally, now);
  }
  complete_report(into, now);
}

void FlowEndpoint::read_qps(const End& end, FlowTally& into) const {
  const provider::Endpoint& first = *end.qps.front()->endpoint;
  if (first.state() != ConnectionState::connecting) {
    into.path_mtu = first.path_mtu();
    into.recovery = first.recovery();
  }
  if (resources.plan.is_single_flow) return;
  for (const FlowQp* qp : end.qps) provider::add_counts(into.counts, qp->endpoint->counts());
}

}  // namespace uroce::flows
