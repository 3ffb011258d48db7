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

std::vector<BenchPlan> divide_plan(const BenchPlan& plan, std::size_t lcores) {
  const std::uint32_t qps = std::max<std::uint32_t>(plan.load().qps, lcores);
  BenchPlan whole = plan;
  whole.flow.load.qps = qps;
  if (whole.has_usual_depth) whole.flow.load.depth = usual_depth(whole.load());
  std::vector<BenchPlan> shares(lcores, whole);
  std::uint32_t dealt = 0;
  for (std::size_t lcore = 0; lcore < lcores; ++lcore) {
    flows::Group& flow = shares[lcore].flow;
    flow.load.qps = (qps + lcores - 1 - lcore) / lcores;
    flow.load.rate = flow.load.rate * flow.load.qps / qps;
    if (flow.source_port) *flow.source_port += dealt;
    dealt += flow.load.qps;
    shares[lcore].seed += lcore;
  }
  return shares;
}

BenchResult add_up(std::span<const BenchResult> shares) {
  const auto first = std::ranges::min_element(shares, {}, &BenchResult::started);
  BenchResult sum = *first;
  for (const BenchResult& share : shares) {
    if (&share == &*first) continue;
    sum.plan.flow.load.qps += share.plan.load().qps;
    sum.plan.flow.load.rate += share.plan.load().rate;
    sum.interrupted |= share.interrupted;
    sum.times += share.times;
    add_tally(sum.client, share.client, share.started - sum.started);
    if (sum.server && share.server)
      add_tally(*sum.server, *share.server, share.started - sum.started);
    else
      sum.server.reset();
    if (sum.counters && share.counters) sum.counters->add_lcore(*share.counters);
  }
  return sum;
}

}  // namespace uroce::bench
