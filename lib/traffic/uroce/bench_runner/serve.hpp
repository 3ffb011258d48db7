#pragma once

#include <uroce/bench/server.hpp>
#include <uroce/ports/port.hpp>

namespace uroce::bench {

struct ServeOptions {
  std::uint16_t port = default_bench_port;
  std::uint64_t most_runs = UINT64_MAX;
  /// It then ends once it has had no client for a second. With 0 it runs until a stop signal.
  Duration duration{};
  // These are called by one lcore at a time.
  std::function<void(const std::string&)> on_note = [](const std::string&) {};
  std::function<void(const IpAddress& client, const BenchResult&)> on_result = [](const IpAddress&,
                                                                                  const BenchResult&) {};
  /// Runs beside the server, on lcore 0.
  std::function<void()> step{};
};

struct ServerTotals {
  std::uint64_t runs = 0;
  std::uint64_t failed_runs = 0;
  std::uint64_t messages = 0;
  std::uint64_t bytes = 0;
  std::optional<Counters> counters{};
};

/// Runs a `BenchServer` on each lcore.
ServerTotals serve(ports::Port& port, const ServeOptions& options);

}  // namespace uroce::bench
