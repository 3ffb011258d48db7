#pragma once

#include <functional>

#include <uroce/bench/result.hpp>
#include <uroce/bench/throttle.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::bench {

/// How one client's run ended.
struct ServedRun {
  IpAddress client{};
  /// It has no latency or counters.
  std::optional<BenchResult> result{};
  std::string error{};
};

struct BenchServerOptions {
  /// With none, it waits for `listen`.
  std::optional<std::uint16_t> port = default_bench_port;
  std::size_t max_clients = 1024;
  /// For all clients together.
  std::uint64_t max_bytes = std::uint64_t{8} << 30;
  std::function<void(const ServedRun&)> on_run_ended = [](const ServedRun&) {};
  /// Asked before a client is given anything. It refuses with std::runtime_error; what it returns is held while in use.
  std::function<std::shared_ptr<void>(const IpAddress& client, std::uint32_t qps, std::uint64_t bytes)> claim =
      [](const IpAddress&, std::uint32_t, std::uint64_t) { return nullptr; };
};

/// Serves any number of `BenchClient`s at once, each with its own plan. A client's failure ends only its own run.
class BenchServer : Pinned {
 public:
  BenchServer(provider::Provider& provider, BenchServerOptions options);
  ~BenchServer();

  /// Returns when it next needs a step, unless something arrives first. Throws std::runtime_error if it cannot listen.
  Time step(Time now);

  /// Moves to another port, or takes no more clients. Those that it has go on.
  void listen(std::optional<std::uint16_t> port);
  /// Ends the runs of some clients at once.
  void dismiss(const std::function<bool(const IpAddress& client)>& chosen);

  /// 0 until it is listening.
  std::uint16_t port() const { return acceptor_ ? acceptor_->port() : 0; }
  bool is_starting() const { return acceptor_ && port() == 0; }
  std::size_t client_count() const { return sessions_.size(); }

 private:
  class Session;

  [[gnu::noinline]] void admit(std::unique_ptr<provider::Incoming> request, Time now);

  provider::Provider& provider_;
  BenchServerOptions options_;
  std::unique_ptr<provider::Acceptor> acceptor_;
  Throttle control_checks_;
  std::uint64_t bytes_in_use_ = 0;
  std::vector<std::unique_ptr<Session>> sessions_;
};

}  // namespace uroce::bench
