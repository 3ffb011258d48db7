// Each algorithm against what was published about it. docs/traffic/algorithms.md has the sources.
#include <cmath>
#include <numeric>

#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

/// The second half of the run is measured.
Json steady_incast(int senders, std::string_view rate, int milliseconds, std::string_view flow_keys) {
  return good_report_of(fmt::format(R"(duration = "{}ms"
warmup = "{}us"
fabric = {{hosts = {}, rate = "{}", pfc = [3]}}
[[flow]]
to = "h0"
{})",
                                    milliseconds, 500 * milliseconds, senders + 1, rate, flow_keys));
}

double standing_queue(const Json& run) {
  const auto peaks = run["series"]["queue_bytes"].get<std::vector<double>>();
  const std::span late = std::span(peaks).subspan(peaks.size() / 2);
  return std::reduce(late.begin(), late.end()) / static_cast<double>(late.size());
}

TEST(Algorithms, DcqcnsQueueIsNearItsFluidModelsFixedPoint) {
  for (const int senders : {4, 8}) {
    // In packets of 1,106 bytes on the wire, and in seconds.
    const double packet_bits = 1106 * 8;
    const double capacity = 40e9 / packet_bits;
    const double period = 55e-6;
    const double increases = (packet_bits / 8 / 10e6) + (senders / (capacity * period));
    const double marked =
        std::cbrt(40e6 / packet_bits * std::pow(senders * increases, 2) / (period * capacity * capacity));
    const double queue = (5 + (marked / 0.01 * 195)) * 1024;
    const Json run = steady_incast(senders, "40Gbps", 80, "mtu = 1024");
    EXPECT_NEAR(standing_queue(run), queue, 0.4 * queue) << senders;
    EXPECT_GT(number(run["utilisation"]), 0.97);
  }
}

TEST(Algorithms, TimelyCutsTheTailOfPfcAloneAtNearlyLineRate) {
  const auto with = [](std::string_view algorithm) {
    return good_report_of(fmt::format(R"(duration = "200ms"
warmup = "100ms"
endpoint = {{congestion = "{}", qp_window = "1M", link_window = "4M"}}
fabric = {{hosts = 12, rate = "20Gbps", pfc = "3,xoff=192KiB"}}
flow = [{{from = "h1..h10", to = "h0", copies = 4, size = "16k", depth = 32}},
        {{name = "ping", from = "h11", to = "h0", size = 8, depth = 1, congestion = "none"}}])",
                                      algorithm));
  };
  const Json timely = with("timely,delta=10Mbps");
  EXPECT_GT(number(timely["utilisation"]), 0.95);
  EXPECT_GT(number(timely["groups"][0]["fairness"]), 0.9);
  EXPECT_LT(number(timely["groups"][1]["latency_us"]["p99"]),
            number(with("none")["groups"][1]["latency_us"]["p99"]) / 6);
}

TEST(Algorithms, HpccHoldsTheLinkAtEtaWithAlmostNoQueue) {
  for (const int senders : {2, 16}) {
    const Json run = steady_incast(senders, "100Gbps", 4, "mtu = 1024\ncongestion = 'hpcc'");
    EXPECT_NEAR(number(run["utilisation"]), 0.95, 0.025) << senders;
    EXPECT_LT(standing_queue(run), 13'000) << senders;
  }
  EXPECT_NEAR(number(steady_incast(2, "100Gbps", 4, "congestion = 'hpcc,eta=80%'")["utilisation"]), 0.8, 0.03);
}

TEST(Algorithms, NsccKeepsTheLinkFullWithAQueueJustAboveItsTarget) {
  const Json run = steady_incast(4, "100Gbps", 4, "transport = 'mrc'\ncongestion = 'nscc,target_delay=3us'");
  EXPECT_GT(number(run["utilisation"]), 0.98);
  EXPECT_GT(number(run["fairness"]), 0.98);
  // No window shrinks below the target, and only marks shrink one above it.
  EXPECT_THAT(standing_queue(run) / 12'500, testing::AllOf(testing::Gt(3), testing::Lt(6)));
}

TEST(Algorithms, EveryOneMovesRightDataUnderLossOnEitherTransport) {
  for (const std::string_view algorithm : congestion::algorithm_names())
    for (const std::string_view keys : {"recovery = 'go-back-n'", "recovery = 'selective'", "transport = 'mrc'"}) {
      const Json run = good_report_of(fmt::format(R"(fabric = {{hosts = 4, loss = "1%"}}
flow = [{{to = "h0", size = "1..200k", count = 20, verify = true, congestion = "{}", {}}}])",
                                                  algorithm, keys));
      EXPECT_EQ(run["verified"], true) << algorithm << ", " << keys;
    }
}

}  // namespace
}  // namespace uroce::test
