#pragma once

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <deque>
#include <random>

#include <uroce/provider/native_provider.hpp>
#include <uroce/traffic/bench_server.hpp>

#include "support/lan.hpp"

namespace uroce::test {

using namespace std::chrono_literals;
using testing::HasSubstr;
using traffic::BenchPlan;
using traffic::BenchResult;
using Op = traffic::BenchOperation;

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
      } catch (const std::exception& failure) {
        error = failure.what();
      }
      bench.reset();
      return now;
    }

    Lan::Node& node;
    provider::NativeProvider provider;
    std::unique_ptr<traffic::BenchClient> bench;
    BenchResult result;
    std::string error;
  };

  explicit BenchRig(traffic::BenchServerOptions options = {}) {
    options.on_run_ended = [this](const traffic::ServedRun& run) { served.push_back(run); };
    server = std::make_unique<traffic::BenchServer>(provider, options);
    node.step = [this](Time now) { return server ? server->step(now) : never; };
  }

  Client& add_client() {
    Client& client = clients.emplace_back(lan.add_host({fmt::format("192.0.2.{}/24", clients.size() + 2)}));
    client.node.step = [&client](Time now) { return client.step(now); };
    return client;
  }

  Client& start(const BenchPlan& plan, std::uint32_t path_mtu = 1024) {
    Client& client = add_client();
    client.bench = std::make_unique<traffic::BenchClient>(
        client.provider, plan, traffic::BenchTarget{.peer = ip("192.0.2.1"), .path_mtu = path_mtu});
    return client;
  }

  Client& start_running(const BenchPlan& plan) {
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
  BenchResult run(const BenchPlan& plan, std::uint32_t path_mtu = 1024) {
    const Client& client = start(plan, path_mtu);
    finish();
    EXPECT_EQ(client.error, "");
    EXPECT_EQ(served.empty() ? "the server saw no run" : served.back().error, "");
    EXPECT_EQ(node.device.qp_count() + node.device.key_count(), 0);
    return client.result;
  }

  std::string error_of(const BenchPlan& plan) {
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
  std::vector<traffic::ServedRun> served;
  std::unique_ptr<traffic::BenchServer> server;
  std::deque<Client> clients;
};

struct BenchRigTest : testing::Test, BenchRig {};

}  // namespace uroce::test
