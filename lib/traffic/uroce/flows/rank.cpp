#include "rank.hpp"

#include <algorithm>

#include <uroce/flows/seeded_random.hpp>

namespace uroce::flows {
namespace {

/// Among the hosts of all communicators.
std::uint32_t place_of(const Collective& collective, std::uint32_t host) {
  return std::ranges::find(collective.hosts, host) - collective.hosts.begin();
}

}  // namespace

Needs Rank::needs_of_flow(const Group& group) {
  // An all-to-all has many QPs, each with one WRITE in an iteration.
  const std::uint32_t writes_under_way = group.collective.kind == Collective::Kind::all_to_all ? 2 : 64;
  return {.qps = group.load.qps, .capacity = {.send_depth = writes_under_way, .receive_depth = 2 * writes_under_way}};
}

Rank::Rank(HostResources& shared, std::uint32_t group, std::uint32_t host)
    : FlowEndpoint(shared),
      group_(shared.plan.groups[group]),
      rank_(place_of(collective_, host) % collective_.ranks),
      steps_(steps_of(collective_, rank_)),
      memory_(resources.allocate(bytes_for(collective_))),
      operands_(collective_, rank_, SeededRandom(shared.plan.seed, group).next(), memory_.data),
      tally_{.group = group} {
  const Needs needs = needs_of_flow(group_);
  for (const Flow& flow : std::ranges::equal_range(resources.plan.flows, group, {}, &Flow::group)) {
    if (flow.source != host && flow.destination != host) continue;
    const bool outgoing = flow.source == host;
    End& end = add_end(&flow - resources.plan.flows.data(), outgoing, needs);
    first_edges_[{place_of(collective_, outgoing ? flow.destination : flow.source) % collective_.ranks, outgoing}] =
        edges_.size();
    for (FlowQp* qp : end.qps) {
      qp->own_memory = memory_.remote();
      for (std::uint32_t i = 0; i < needs.capacity.receive_depth; ++i) qp->expect(edges_.size());
      edges_.push_back(
          {.end = &end, .qp = qp, .writes = decltype(Edge::writes)(outgoing ? needs.capacity.send_depth : 0)});
    }
  }
  if (collective_.is_verified()) operands_.fill(0);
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
    const Time began = std::max(posted, std::exchange(edge.completed_at, now));
    if (now > resources.plan.warmup) edge.end->tally.writing += now - began;
    edge.writes.pop();
  }
}

Time Rank::advance(Time now) {
  if (finished()) return never;
  if (now < start_) return start_;
  if (began_ == never) {
    if (computed_at_ == never) computed_at_ = now + collective_.compute;
    if (now < computed_at_) return computed_at_;
    begin_iteration(now);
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

void Rank::begin_iteration(Time now) {
  began_ = now;
  computed_at_ = never;
  if (iteration_ == 0) tally_.began = now;
  const Opcode opcode = group_.load.transport == QpType::mrc ? Opcode::write_with_immediate : Opcode::send;
  for (const Edge& edge : edges_)
    if (!edge.qp->is_source) edge.qp->post({.id = edge.qp->send_id(&edge - edges_.data()), .opcode = opcode});
}

bool Rank::try_send(const Step& step, Time now) {
  if (!step.send) return true;
  const std::span<Edge> edges = edges_with(step.send->rank, true);
  if (std::ranges::any_of(edges, [&](const Edge& edge) { return edge.credit <= iteration_ || edge.writes.full(); }))
    return false;
  const Range range = step.send->range;
  for (std::size_t index = 0; index < edges.size(); ++index) {
    const std::size_t skipped = index * range.size() / edges.size() * 4;
    const std::uint32_t bytes = (index + 1) * range.size() / edges.size() * 4 - skipped;
    const FlowQp& qp = *edges[index].qp;
    edges[index].writes.push() = {now, bytes};
    qp.post({.id = qp.send_id(&edges[index] - edges_.data()),
             .opcode = Opcode::write_with_immediate,
             .local = memory_.from(4 * std::size_t{range.begin} + skipped).local(bytes),
             .remote = qp.peer_memory + offset_of(step, range) + skipped,
             .immediate = static_cast<std::uint32_t>(step_)});
  }
  return true;
}

bool Rank::try_receive(const Step& step) {
  if (!step.receive) return true;
  const std::span<Edge> edges = edges_with(step.receive->rank, false);
  if (std::ranges::count(edges, 0, &Edge::credit) != 0) return false;
  for (Edge& edge : edges) --edge.credit;
  if (step.staged_at && collective_.is_verified())
    operands_.add(step.receive->range, memory_.data + offset_of(step, step.receive->range));
  return true;
}

void Rank::end_iteration(Time now) {
  if (collective_.is_verified()) {
    operands_.check(iteration_);
    for (End& end : ends) ++end.tally.checked;
  }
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
  if (finished()) tally_.finished = now;
  if (!finished() && collective_.is_verified()) operands_.fill(iteration_);
}

void Rank::complete_report(HostResult& result, Time now) const {
  for (FlowTally& tally : std::span(result.flows).last(ends.size())) {
    tally.measured = measured_between(start_, finished() ? ended_ : now);
    if (collective_.iterations != 0) tally.unfinished = collective_.iterations - iteration_;
  }
  result.ranks.push_back(tally_);
}

}  // namespace uroce::flows
