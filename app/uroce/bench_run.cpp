#include "bench_run.hpp"

#include <fmt/format.h>

#include <mutex>

#include <uroce/traffic/bench_server.hpp>
#include <uroce/traffic/bench_shares.hpp>

#include "bench_report.hpp"
#include "progress_line.hpp"
#include "signals.hpp"

namespace uroce::cli {
namespace {

/// A progress line that each lcore tells of its share.
class SharedProgress {
 public:
  SharedProgress(std::size_t lcores, Duration report_every) : shares_(lcores), report_every_(report_every) {}

  /// How often each lcore should tell.
  Duration interval() const {
    return report_every_ > Duration{} ? std::max<Duration>(report_every_, std::chrono::milliseconds(10))
                                      : ProgressLine::interval;
  }

  void update(std::size_t lcore, traffic::BenchShare share, Time now) {
    const std::scoped_lock lock(mutex_);
    shares_[lcore] = std::move(share);
    if (!std::ranges::all_of(shares_, [](const auto& told) { return told.started > Time{}; })) return;
    if (report_every_ == Duration{})
      line_.update(now, [&] { return describe_progress(traffic::add_up(shares_)); });
    else if (++told_ % shares_.size() == 0)
      report_period(traffic::add_up(shares_));
  }

 private:
  void report_period(const traffic::BenchResult& so_far) {
    traffic::BenchResult period{.plan = so_far.plan, .client = so_far.client, .latency = so_far.latency};
    period.client.completed -= reported_.completed;
    period.client.elapsed -= reported_.elapsed;
    reported_ = so_far.client;
    print_note(fmt::format("{:6.1f} s  {}", to_seconds(so_far.client.elapsed), describe_speed(period)));
  }

  std::mutex mutex_;
  std::vector<traffic::BenchShare> shares_;
  ProgressLine line_;
  Duration report_every_;
  std::size_t told_ = 0;
  traffic::Tally reported_;
};

}  // namespace

traffic::BenchResult run_bench(Station& station, const traffic::BenchPlan& plan, const traffic::BenchTarget& target,
                               Duration report_every) {
  const std::vector<traffic::BenchPlan> plans = traffic::divide_plan(plan, station.lcore_count());
  std::uint64_t needed = 0;
  for (const traffic::BenchPlan& share : plans)
    needed += traffic::Workspace::bytes_needed(share, traffic::Role::client);
  if (needed > memory_for_runs())
    throw std::invalid_argument(
        fmt::format("the run needs {} MiB, more than half of this machine's memory; lower -s, -q or -t", needed >> 20));

  std::vector<traffic::BenchShare> shares(plans.size());
  SharedProgress progress(plans.size(), report_every);
  const bool shows_progress = isatty(STDERR_FILENO) != 0 || report_every > Duration{};
  station.on_each_lcore([&](Station& own, std::size_t lcore) {
    traffic::BenchClient client(own.provider(), plans[lcore], target);
    Time started = never;
    Time next_update = never;
    const auto step = [&](Time now) {
      if (stop_requested != 0) client.interrupt();
      const Time due = client.step(now);
      if (started == never && client.has_started()) {
        started = now;
        if (shows_progress) next_update = now + progress.interval();
      }
      if (now >= next_update) {
        progress.update(lcore, {client.result(), client.times(), started}, now);
        next_update = now + progress.interval();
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
    provider::NativeProvider provider(lcore.device());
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
