#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>
#include <random>

#include <uroce/bench/server.hpp>
#include <uroce/bench_runner/client.hpp>
#include <uroce/provider/native_provider.hpp>

#include "support/lan.hpp"

namespace uroce::test {

using namespace std::chrono_literals;
using bench::BenchPlan;
using bench::BenchResult;
using testing::HasSubstr;
using Op = flows::Operation;

/// A plan of like messages, in the words of the command line.
struct Workload {
  operator BenchPlan() const {
    flows::Load load{.shares = {},
                     .sizes = flows::Sizes(size),
                     .qps = qps,
                     .rate = rate,
                     .count = count,
                     .end = duration > Duration{} ? duration : never,
                     .verify = verify,
                     .transport = transport,
                     .immediate = immediate,
                     .srq = srq,
                     .compare_swap = compare_swap,
                     .both_ways = bidirectional};
    load.shares.at(static_cast<std::size_t>(operation)) = 1;
    load.depth = latency ? 1 : bench::usual_depth(load);
    if (depth != 0) load.depth = depth;
    return {.flow = {.load = load}, .latency = latency, .seed = seed};
  }
  bool is_reliable() const { return uroce::is_reliable(transport); }
  bool pushes_data() const { return operation == Op::write || operation == Op::send; }
  std::string_view name() const { return flows::operation_names.at(static_cast<std::size_t>(operation)); }

  Op operation = Op::write;
  QpType transport = QpType::rc;
  std::uint32_t size = 65536;
  std::uint32_t qps = 1;
  std::uint32_t depth = 0;
  std::uint64_t count = 0;
  Duration duration{};
  double rate = 0;
  bool bidirectional = false;
  bool latency = false;
  bool verify = false;
  bool immediate = false;
  bool srq = false;
  bool compare_swap = false;
  std::uint64_t seed = 0;
};

/// A bench server at 192.0.2.1, and clients that each have a host of their own.
struct BenchRig {
  struct Client {
    explicit Client(Lan::Node& on) : node(on), provider(on.device) {}

    /// As the program does, it destroys its client once that is done or has failed.
    Time step(Time now) {
      if (!bench) return never;
      try {
        const Time due = bench->step(now);
        if (!bench->done()) return due;
        result = bench->result();
        result.counters = provider.counters();
      } catch (const std::exception& failure) {
        error = failure.what();
      }
      bench.reset();
      return now;
    }

    Lan::Node& node;
    provider::NativeProvider provider;
    std::unique_ptr<bench::BenchClient> bench;
    BenchResult result;
    std::string error;
  };

  explicit BenchRig(bench::BenchServerOptions options = {}) {
    options.on_run_ended = [this](const bench::ServedRun& run) { served.push_back(run); };
    server = std::make_unique<bench::BenchServer>(provider, options);
    node.step = [this](Time now) { return server ? server->step(now) : never; };
  }

  Client& add_client() {
    Client& client = clients.emplace_back(lan.add_host({fmt::format("192.0.2.{}/24", clients.size() + 2)}));
    client.node.step = [&client](Time now) { return client.step(now); };
    return client;
  }

  Client& start(const Workload& plan, std::uint32_t path_mtu = 1024) { return start_plan(plan, path_mtu); }

  Client& start_plan(BenchPlan plan, std::uint32_t path_mtu = 1024) {
    plan.flow.connection.path_mtu = path_mtu;
    Client& client = add_client();
    client.bench = std::make_unique<bench::BenchClient>(client.provider, plan, ip("192.0.2.1"));
    return client;
  }

  Client& start_running(const Workload& plan) {
    Client& client = start(plan);
    EXPECT_TRUE(lan.run_until([&] { return !client.bench || client.bench->running(); })) << client.error;
    return client;
  }

  void finish(Duration limit = 10min) {
    const auto all_ended = [&] {
      return std::ranges::none_of(clients, [](const Client& client) { return client.bench != nullptr; }) &&
             (!server || server->client_count() == 0);
    };
    EXPECT_TRUE(lan.run_until(all_ended, limit));
  }

  /// For a plan that must succeed at both ends, and leave nothing behind.
  BenchResult run(const Workload& plan, std::uint32_t path_mtu = 1024) { return run_plan(plan, path_mtu); }

  BenchResult run_plan(const BenchPlan& plan, std::uint32_t path_mtu = 1024) {
    const Client& client = start_plan(plan, path_mtu);
    finish();
    EXPECT_EQ(client.error, "");
    EXPECT_EQ(served.empty() ? "the server saw no run" : served.back().error, "");
    EXPECT_EQ(node.device.qp_count() + node.device.key_count(), 0);
    return client.result;
  }

  std::string error_of(const Workload& plan) {
    const Client& client = start(plan);
    finish();
    return client.error;
  }

  void lose_share(double share) {
    lan.fate = [share, random = std::mt19937(1)](FrameBytes&) mutable {
      return static_cast<double>(random()) < share * 0x1p32 ? 0 : 1;
    };
  }

  Lan lan;
  Lan::Node& node = lan.add_host({"192.0.2.1/24"});
  provider::NativeProvider provider{node.device};
  std::vector<bench::ServedRun> served;
  std::unique_ptr<bench::BenchServer> server;
  std::deque<Client> clients;
};

struct BenchRigTest : testing::Test, BenchRig {};

}  // namespace uroce::test
