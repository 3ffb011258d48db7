#pragma once

#include <uroce/bench/result.hpp>
#include <uroce/ports/port.hpp>

namespace uroce::bench {

struct BenchRun {
  IpAddress peer{};
  std::uint16_t port = default_bench_port;
  /// It is given the run so far after each `interval`, by one lcore at a time.
  std::function<void(const BenchResult& so_far, Time now)> on_progress{};
  Duration interval{};
};

/// Runs one plan on all lcores, to its end or to a stop signal.
BenchResult run_bench(ports::Port& port, const BenchPlan& plan, const BenchRun& run);

}  // namespace uroce::bench
