#include "rank.hpp"

#include <algorithm>

#include <uroce/flows/seeded_random.hpp>

namespace uroce::flows {
namespace {

constexpr std::uint32_t writes_under_way = 64;

std::uint32_t rank_of(const Collective& collective, std::uint32_t host) {
  return std::ranges::find(collective.hosts, host) - collective.hosts.begin();
}

}  // namespace

Needs Rank::needs_for(const Collective& collective) {
  return {.capacity = {.send_depth = writes_under_way, .receive_depth = 2 * writes_under_way},
          .bytes = collective.size + 4 * staging_elements(collective)};
}

Rank::Rank(HostResources& shared, std::uint32_t group, std::uint32_t host)
    : FlowEndpoint(shared),
      collective_(shared.plan.groups[group].collective),
      start_(shared.plan.groups[group].start),
      rank_(rank_of(collective_, host)),
      steps_(steps_of(collective_, rank_)),
      memory_(resources.allocate(needs_for(collective_).bytes)),
      operands_(collective_, rank_, SeededRandom(shared.plan.seed, group).next(), memory_.data),
      tally_{.group = group} {
  const Needs needs = needs_for(collective_);
  for (const Flow& flow : std::ranges::equal_range(resources.plan.flows, group, {}, &Flow::group)) {
    if (flow.source != host && flow.destination != host) continue;
    const bool outgoing = flow.source == host;
    End& end = add_end(&flow - resources.plan.flows.data(), outgoing, needs);
    edges_.push_back({&end, rank_of(collective_, outgoing ? flow.destination : flow.source)});
    end.qps.front()->own_memory = memory_.remote();
    for (std::uint32_t i = 0; i < needs.capacity.receive_depth; ++i) end.qps.front()->expect(edges_.size() - 1);
  }
  operands_.fill(0);
}

Rank::Edge& Rank::edge_with(std::uint32_t rank, bool outgoing) {
  return *std::ranges::find_if(
      edges_, [&](const Edge& edge) { return edge.rank == rank && edge.end->tally.is_source == outgoing; });
}

void Rank::on_completion(FlowQp& qp, const Completion& completion, Time now) {
  const std::uint32_t index = FlowQp::value_in(completion);
  Edge& edge = edges_[index];
  if (FlowQp::is_receive(completion)) {
    ++edge.credit;
    qp.expect(index);
  } else if (qp.is_source) {
    const auto [posted, bytes] = edge.writes.front();
    count(*edge.end, 1, bytes, posted, now);
    count_payload(edge.end->tally.pushed, edge.pace, bytes, posted, now);
    edge.writes.pop_front();
  }
}

Time Rank::advance(Time now) {
  if (finished()) return never;
  if (now < start_) return start_;
  if (began_ == never) {
    began_ = now;
    for (const Edge& edge : edges_)
      if (const FlowQp& qp = *edge.end->qps.front(); !qp.is_source) qp.post({.id = qp.send_id(&edge - edges_.data())});
  }
  for (; step_ < steps_.size(); ++step_, step_has_sent_ = false) {
    step_has_sent_ = step_has_sent_ || try_send(steps_[step_], now);
    if (!step_has_sent_ || !try_receive(steps_[step_])) return never;
  }
  if (!std::ranges::all_of(edges_, [](const Edge& edge) { return edge.writes.empty(); })) return never;
  end_iteration(now);
  // The next begins at a later reading of the clock, so that checking and filling are not timed.
  return now;
}

bool Rank::try_send(const Step& step, Time now) {
  if (!step.send) return true;
  Edge& edge = edge_with(step.send->rank, true);
  if (edge.credit <= iteration_ || edge.writes.size() == writes_under_way) return false;
  const Range range = step.send->range;
  const FlowQp& qp = *edge.end->qps.front();
  edge.writes.emplace_back(now, 4 * range.size());
  qp.post({.id = qp.send_id(&edge - edges_.data()),
           .opcode = Opcode::write_with_immediate,
           .local = memory_.from(4 * std::size_t{range.begin}).local(4 * range.size()),
           .remote = qp.peer_memory + offset_of(step, range),
           .immediate = static_cast<std::uint32_t>(step_)});
  return true;
}

bool Rank::try_receive(const Step& step) {
  if (!step.receive) return true;
  Edge& edge = edge_with(step.receive->rank, false);
  if (edge.credit == 0) return false;
  --edge.credit;
  if (step.staged_at) operands_.add(step.receive->range, memory_.data + offset_of(step, step.receive->range));
  return true;
}

void Rank::end_iteration(Time now) {
  operands_.check(iteration_);
  for (End& end : ends) ++end.tally.checked;
  if (began_ >= resources.plan.warmup) {
    ++tally_.iterations;
    tally_.time += now - began_;
    for (End& end : ends)
      if (end.tally.is_source) end.tally.completion_times.add(now - began_);
  }
  ++iteration_;
  step_ = 0;
  began_ = never;
  ended_ = now;
  if (!finished()) operands_.fill(iteration_);
}

void Rank::complete_report(HostResult& result, Time now) const {
  for (FlowTally& tally : std::span(result.flows).last(ends.size())) {
    tally.measured = measured_between(start_, finished() ? ended_ : now);
    if (collective_.iterations != 0) tally.unfinished = collective_.iterations - iteration_;
  }
  result.ranks.push_back(tally_);
}

}  // namespace uroce::flows
