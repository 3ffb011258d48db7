#pragma once

#include <functional>

#include <uroce/traffic/bench_client.hpp>

namespace uroce::traffic {

/// How one client's run ended.
struct ServedRun {
  IpAddress client{};
  /// It has no latency or counters.
  std::optional<BenchResult> result{};
  std::string error{};
};

struct BenchServerOptions {
  std::uint16_t port = default_bench_port;
  std::size_t max_clients = 1024;
  /// For all clients together.
  std::uint64_t max_bytes = std::uint64_t{8} << 30;
  std::function<void(const ServedRun&)> on_run_ended = [](const ServedRun&) {};
};

/// Serves any number of `BenchClient`s at once, each with its own plan. A client's failure ends only its own run.
class BenchServer : Pinned {
 public:
  BenchServer(Provider& provider, BenchServerOptions options);
  ~BenchServer();

  /// Returns when it next needs a step, unless something arrives first. Throws std::runtime_error if it cannot listen.
  Time step(Time now);

  /// 0 until it is listening.
  std::uint16_t port() const { return acceptor_->port(); }
  std::size_t client_count() const { return sessions_.size(); }

 private:
  class Session;

  Provider& provider_;
  BenchServerOptions options_;
  std::unique_ptr<Acceptor> acceptor_;
  std::uint64_t bytes_in_use_ = 0;
  std::vector<std::unique_ptr<Session>> sessions_;
};

}  // namespace uroce::traffic
