#pragma once

#include <uroce/bench/result.hpp>
#include <uroce/ports/path_set.hpp>

namespace uroce::bench {

struct BenchRun {
  std::uint16_t port = default_bench_port;
  /// It is given the run so far after each `interval`, by one lcore at a time.
  std::function<void(const BenchResult& so_far, Time now)> on_progress{};
  Duration interval{};
};

/// Runs one plan on all lcores and paths, to its end or to a stop signal. When a path fails, the others take over what
/// is left of its share.
BenchResult run_bench(ports::Port& port, ports::PathSet& paths, const BenchPlan& plan, const BenchRun& run = {});

}  // namespace uroce::bench
