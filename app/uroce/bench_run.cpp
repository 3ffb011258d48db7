#include "bench_run.hpp"

#include <fmt/format.h>

#include <uroce/traffic/bench_server.hpp>

#include "bench_report.hpp"
#include "signals.hpp"

namespace uroce::cli {
namespace {

/// One line on a terminal, rewritten in place and gone at the end.
class ProgressLine : Pinned {
 public:
  ~ProgressLine() {
    if (shown_) std::fputs("\r\x1b[K", stderr);
  }

  /// Returns when it is next due.
  Time update(const traffic::BenchClient& client, Time now) {
    if (now < due_) return due_;
    if (client.running() && started_) {
      const traffic::BenchResult result = client.result();
      std::fputs(
          fmt::format("\r{:6.1f} s  {}\x1b[K", to_seconds(result.client.elapsed), describe_speed(result)).c_str(),
          stderr);
      shown_ = true;
    }
    started_ = client.running();
    return due_ = now + std::chrono::milliseconds(200);
  }

 private:
  Time due_ = isatty(STDERR_FILENO) != 0 ? Time{} : never;
  bool started_ = false;
  bool shown_ = false;
};

}  // namespace

traffic::BenchResult run_bench(Station& station, const traffic::BenchPlan& plan, const traffic::BenchTarget& target) {
  if (const std::uint64_t needed = traffic::Workspace::bytes_needed(plan, traffic::Role::client);
      needed > memory_for_runs())
    throw std::invalid_argument(
        fmt::format("the run needs {} MiB, more than half of this machine's memory; lower -s, -q or -t", needed >> 20));
  traffic::BenchClient client(station.provider(), plan, target);
  ProgressLine progress;
  const auto step = [&](Time now) {
    if (stop_requested != 0) client.interrupt();
    return std::min(client.step(now), progress.update(client, now));
  };
  station.run(step, [&] { return client.done(); });
  return client.result();
}

void serve_own_client(Host& host, std::uint16_t port, const std::function<void()>& step) {
  traffic::NativeProvider provider(host.device());
  traffic::BenchServer server(provider, {.port = port, .max_bytes = memory_for_runs()});
  const auto step_both = [&](Time now) {
    step();
    return server.step(now);
  };
  host.run(step_both, [] { return stop_requested != 0; });
}

std::uint64_t memory_for_runs() { return sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / 2; }

}  // namespace uroce::cli
