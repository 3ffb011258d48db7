#pragma once

#include <uroce/traffic/bench_client.hpp>

#include "station.hpp"

namespace uroce::cli {

/// Runs one plan on all lcores, to its end or to a stop signal, with live progress if standard error is a terminal.
/// With `report_every`, a line there for each such period takes its place.
traffic::BenchResult run_bench(Station& station, const traffic::BenchPlan& plan, const traffic::BenchTarget& target,
                               Duration report_every = {});

/// A server for the command that started this process, until a stop signal. `step` runs beside it, on lcore 0.
void serve_own_client(Host& host, std::uint16_t port, const std::function<void()>& step = [] {});

/// Half of this machine's memory.
std::uint64_t memory_for_runs();

}  // namespace uroce::cli
