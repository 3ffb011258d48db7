#include "run.hpp"

#include <fmt/format.h>

#include <mutex>

#include <uroce/base/signals.hpp>

#include "client.hpp"
#include "shares.hpp"

namespace uroce::bench {

BenchResult run_bench(ports::Port& port, const BenchPlan& plan, const BenchRun& run) {
  const std::vector<BenchPlan> plans = divide_plan(plan, port.lcore_count());
  std::uint64_t needed = 0;
  for (const BenchPlan& share : plans) needed += share.memory_needed(Role::client);
  if (needed > ports::memory_for_runs())
    throw std::invalid_argument(
        fmt::format("the run needs {} MiB, more than half of this machine's memory; lower -s, -q or -t", needed >> 20));

  std::mutex mutex;
  std::vector<BenchResult> shares(plans.size());
  std::size_t updates = 0;
  const auto update = [&](std::size_t lcore, BenchResult share, std::optional<Time> now) {
    const std::scoped_lock lock(mutex);
    shares[lcore] = std::move(share);
    if (now && std::ranges::all_of(shares, &BenchResult::path_mtu) && ++updates % shares.size() == 0)
      run.on_progress(add_up(shares), *now);
  };
  port.on_each_lcore([&](ports::Port& own, std::size_t lcore) {
    BenchClient client(own.provider(), plans[lcore], run.peer, run.port);
    Time next_update = never;
    const auto step = [&](Time now) {
      if (stop_requested != 0) client.interrupt();
      const Time due = client.step(now);
      if (now >= next_update) update(lcore, client.result(), now);
      if (now >= next_update || (next_update == never && run.on_progress && client.has_started()))
        next_update = now + run.interval;
      return std::min(due, next_update);
    };
    own.run(step, [&] { return client.done(); });
    update(lcore, client.result(), std::nullopt);
  });
  return add_up(shares);
}

}  // namespace uroce::bench
