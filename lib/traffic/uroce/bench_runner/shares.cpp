#include "shares.hpp"

namespace uroce::bench {
namespace {

void add_tally(Tally& sum, const Tally& share, Duration late_by) {
  sum.completed += share.completed;
  sum.bytes += share.bytes;
  sum.received += share.received;
  sum.unanswered += share.unanswered;
  if (share.elapsed > Duration{}) sum.elapsed = std::max(sum.elapsed, late_by + share.elapsed);
}

}  // namespace

BenchPlan whole_plan(BenchPlan plan, std::size_t shares) {
  plan.flow.load.qps = std::max<std::uint32_t>(plan.load().qps, shares);
  if (plan.has_usual_depth) plan.flow.load.depth = std::min(plan.load().depth, usual_depth(plan.load()));
  return plan;
}

std::vector<BenchPlan> divide_plan(const BenchPlan& plan, std::size_t shares) {
  std::vector<BenchPlan> plans(shares, whole_plan(plan, shares));
  const std::uint32_t qps = plans.front().load().qps;
  std::uint32_t dealt = 0;
  for (std::size_t share = 0; share < shares; ++share) {
    flows::Group& flow = plans[share].flow;
    flow.load.qps = (qps + shares - 1 - share) / shares;
    flow.load.rate = flow.load.rate * flow.load.qps / qps;
    if (flow.source_port) *flow.source_port += dealt;
    if (flow.target) {
      flow.target->share = share;
      flow.target->shares = shares;
    }
    dealt += flow.load.qps;
    plans[share].seed += share;
  }
  return plans;
}

BenchResult add_up(const BenchPlan& whole, std::span<const BenchResult> shares) {
  const auto first = std::ranges::min_element(shares, {}, &BenchResult::started);
  BenchResult sum = *first;
  sum.plan = whole;
  for (const BenchResult& share : shares) {
    if (&share == &*first) continue;
    sum.interrupted |= share.interrupted;
    sum.times += share.times;
    add_tally(sum.client, share.client, share.started - sum.started);
    if (sum.server && share.server)
      add_tally(*sum.server, *share.server, share.started - sum.started);
    else
      sum.server.reset();
  }
  return sum;
}

bool counts_without_server(const BenchPlan& plan) {
  return plan.is_storage() || (plan.load().is_reliable() && !plan.load().verify && !plan.load().both_ways);
}

std::optional<BenchPlan> rest_of(BenchPlan share, std::uint64_t completed, Duration passed) {
  flows::Load& load = share.flow.load;
  if (load.end <= passed || (load.count != 0 && completed / load.qps >= load.count)) return std::nullopt;
  if (load.count != 0) load.count -= completed / load.qps;
  if (load.end != never) load.end -= passed;
  share.flow.start -= std::min(share.flow.start, passed);
  return share;
}

}  // namespace uroce::bench
