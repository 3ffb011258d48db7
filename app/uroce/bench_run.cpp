#include "bench_run.hpp"

#include <fmt/format.h>

#include <mutex>

#include <uroce/traffic/bench_server.hpp>
#include <uroce/traffic/bench_shares.hpp>

#include "bench_report.hpp"
#include "signals.hpp"

namespace uroce::cli {
namespace {

/// One line on a terminal, rewritten in place and gone at the end. Each lcore tells it of its share.
class ProgressLine : Pinned {
 public:
  static constexpr Duration interval = std::chrono::milliseconds(200);

  explicit ProgressLine(std::size_t lcores) : shares_(lcores) {}
  ~ProgressLine() {
    if (shown_) std::fputs("\r\x1b[K", stderr);
  }

  void update(std::size_t lcore, traffic::BenchShare share) {
    const std::scoped_lock lock(mutex_);
    shares_[lcore] = std::move(share);
    if (!std::ranges::all_of(shares_, [](const auto& told) { return told.started > Time{}; })) return;
    const traffic::BenchResult sum = traffic::add_up(shares_);
    std::fputs(fmt::format("\r{:6.1f} s  {}\x1b[K", to_seconds(sum.client.elapsed), describe_speed(sum)).c_str(),
               stderr);
    shown_ = true;
  }

 private:
  std::mutex mutex_;
  std::vector<traffic::BenchShare> shares_;
  bool shown_ = false;
};

}  // namespace

traffic::BenchResult run_bench(Station& station, const traffic::BenchPlan& plan, const traffic::BenchTarget& target) {
  const std::vector<traffic::BenchPlan> plans = traffic::divide_plan(plan, station.lcore_count());
  std::uint64_t needed = 0;
  for (const traffic::BenchPlan& share : plans)
    needed += traffic::Workspace::bytes_needed(share, traffic::Role::client);
  if (needed > memory_for_runs())
    throw std::invalid_argument(
        fmt::format("the run needs {} MiB, more than half of this machine's memory; lower -s, -q or -t", needed >> 20));

  std::vector<traffic::BenchShare> shares(plans.size());
  ProgressLine progress(plans.size());
  const bool shows_progress = isatty(STDERR_FILENO) != 0;
  station.on_each_lcore([&](Station& own, std::size_t lcore) {
    traffic::BenchClient client(own.provider(), plans[lcore], target);
    Time started = never;
    Time next_update = never;
    const auto step = [&](Time now) {
      if (stop_requested != 0) client.interrupt();
      const Time due = client.step(now);
      if (started == never && client.has_started()) {
        started = now;
        if (shows_progress) next_update = now + ProgressLine::interval;
      }
      if (now >= next_update) {
        progress.update(lcore, {client.result(), client.times(), started});
        next_update = now + ProgressLine::interval;
      }
      return std::min(due, next_update);
    };
    own.run(step, [&] { return client.done(); });
    shares[lcore] = {client.result(), client.times(), started};
  });
  return traffic::add_up(shares);
}

void serve_own_client(Host& host, std::uint16_t port, const std::function<void()>& step) {
  host.on_each_lcore([&](Lcore& lcore) {
    traffic::NativeProvider provider(lcore.device());
    traffic::BenchServer server(provider, {.port = port, .max_bytes = memory_for_runs() / host.lcore_count()});
    const auto step_both = [&](Time now) {
      if (lcore.index() == 0) step();
      return server.step(now);
    };
    lcore.run(step_both, [] { return stop_requested != 0; });
  });
}

std::uint64_t memory_for_runs() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2; }

}  // namespace uroce::cli
