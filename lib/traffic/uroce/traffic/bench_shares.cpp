#include "bench_shares.hpp"

namespace uroce::traffic {
namespace {

void add_tally(Tally& sum, const Tally& share, Duration late_by) {
  sum.completed += share.completed;
  sum.received += share.received;
  sum.unanswered += share.unanswered;
  sum.counts_writes |= share.counts_writes;
  if (share.elapsed > Duration{}) sum.elapsed = std::max(sum.elapsed, late_by + share.elapsed);
}

}  // namespace

std::vector<BenchPlan> divide_plan(const BenchPlan& plan, std::size_t lcores) {
  if (lcores == 1) return {plan};
  BenchPlan whole = plan;
  whole.qps = std::max<std::uint32_t>(plan.qps, lcores);
  if (!whole.latency) whole.validate();
  std::vector<BenchPlan> shares(lcores, whole);
  for (std::size_t lcore = 0; lcore < lcores; ++lcore) {
    BenchPlan& share = shares[lcore];
    share.qps = (whole.qps + lcores - 1 - lcore) / lcores;
    share.rate = whole.rate * share.qps / whole.qps;
    share.seed += lcore;
    if (!whole.latency) share.depth = BenchLayout(whole).depth;
  }
  return shares;
}

BenchResult add_up(std::span<const BenchShare> shares) {
  const BenchResult& first = shares.front().result;
  BenchResult sum{.plan = first.plan,
                  .path_mtu = first.path_mtu,
                  .server = Tally{},
                  .counters = Counters{},
                  .recovery = first.recovery};
  sum.plan.qps = 0;
  sum.plan.rate = 0;
  const Time started = std::ranges::min_element(shares, {}, &BenchShare::started)->started;
  Histogram times;
  for (const BenchShare& share : shares) {
    const BenchResult& result = share.result;
    sum.plan.qps += result.plan.qps;
    sum.plan.rate += result.plan.rate;
    sum.interrupted |= result.interrupted;
    times += share.times;
    add_tally(sum.client, result.client, share.started - started);
    if (sum.server && result.server)
      add_tally(*sum.server, *result.server, share.started - started);
    else
      sum.server.reset();
    if (sum.counters && result.counters)
      sum.counters->add_lcore(*result.counters);
    else
      sum.counters.reset();
  }
  sum.latency = latency_in(times, sum.plan);
  return sum;
}

}  // namespace uroce::traffic
