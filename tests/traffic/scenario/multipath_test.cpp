#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

/// Four flows of 4 MiB cross four spines, which they just fill. That takes 350 µs.
Json sprayed(std::string_view fabric_keys, std::string_view flow_keys = "transport = 'mrc'") {
  return good_report_of(
      fmt::format("[fabric]\ntopology = 'leaf-spine'\nhosts = 8\nspines = 4\n{}\n[[flow]]\nsize = '4M'\ncount = 1\n{}",
                  fabric_keys, flow_keys));
}

TEST(Multipath, MrcUsesEveryPathAndResendsNothingThatArrived) {
  const Json run = sprayed("link = [{name = 'leaf0-spine1', delay = '3us'}]");
  EXPECT_LT(number(run["elapsed_us"]), 420);
  EXPECT_EQ(run["retransmitted_packets"], run["trimmed_packets"]);
}

TEST(Multipath, ALinkThatFailsOrDegradesCostsRoundTripsAndNoTimeout) {
  for (const std::string_view change : {"fail_at = '100us'", "degrade_at = '100us', degraded_loss = '100%'",
                                        "degrade_at = '100us', degraded_rate = '10Gbps'"}) {
    const Json run = sprayed(fmt::format("link = [{{name = 'leaf0-spine1', {}}}]", change));
    // The three links that are left need until 433 µs, and a round trip is 10 µs.
    EXPECT_THAT(number(run["elapsed_us"]), testing::AllOf(testing::Gt(410), testing::Lt(433 + 150))) << change;
    EXPECT_EQ(run["timeouts"], 0) << change;
  }
}

TEST(Multipath, OneOfTwoSpinesMayLoseEverything) {
  // Only a quarter of the entropy values then work in both directions.
  for (const auto& [size, most_us] : {std::pair{"4k", 400}, {"1M", 750}})
    for (int seed = 1; seed <= 12; ++seed) {
      const Json run = good_report_of(fmt::format(R"(seed = {}
flow = [{{transport = "mrc", size = "{}", count = 1}}]
[fabric]
topology = "leaf-spine"
hosts = 8
spines = 2
link = [{{name = "leaf0-spine1", degrade_at = "0us", degraded_loss = "100%"}}])",
                                                  seed, size));
      EXPECT_LT(number(run["elapsed_us"]), most_us) << size << ' ' << seed;
    }
}

TEST(Multipath, HpccDoesNotCompareTheCountersOfDifferentPorts) {
  EXPECT_LT(number(sprayed("", "transport = 'mrc'\ncongestion = 'hpcc'")["elapsed_us"]), 500);
}

TEST(Multipath, MrcUsesDcqcnOnlyIfItIsNamed) {
  const auto elapsed_with = [](std::string_view name) {
    return good_report_of(fmt::format(
        "endpoint = {{{}}}\nfabric.hosts = 5\nflow = [{{to = 'h0', transport = 'mrc', size = '1M', count = 1}}]",
        name))["elapsed_us"];
  };
  EXPECT_EQ(elapsed_with(""), elapsed_with("congestion = 'nscc'"));
  EXPECT_NE(elapsed_with(""), elapsed_with("congestion = 'dcqcn'"));
}

TEST(Multipath, TheIdealTimeOfASprayedMessageUsesEveryPath) {
  const Json run = good_report_of(R"(fabric = {topology = "leaf-spine", hosts = 4, spines = 4, uplink_rate = "25Gbps"}
flow = [{to = "h3", from = "h0..h1", size = "4M", count = 1, transport = "mrc"}])");
  EXPECT_NEAR(number(run["slowdown"]["p99"]), 2, 0.3);
  EXPECT_EQ(run["collided_links"], 0);
}

TEST(Multipath, APathIsTakenBackOnceItWorksAgain) {
  const Json run = good_report_of(R"(duration = "2ms"
warmup = "1500us"
flow = [{transport = "mrc", size = "1M"}]
[fabric]
topology = "leaf-spine"
hosts = 4
link = [{name = "leaf0-spine1", degrade_at = "100us", recover_at = "300us", degraded_loss = "100%"}])");
  EXPECT_GT(number(run["dropped_packets"]), 0);
  EXPECT_GT(number(run["goodput_gbps"]), 170);
}

TEST(Multipath, MrcIsRightUnderHeavyLoss) {
  for (int seed = 1; seed <= 5; ++seed) {
    const Json run = good_report_of(fmt::format(R"(seed = {}
fabric = {{topology = "leaf-spine", hosts = 4, loss = "10%", link = [{{name = "leaf0-spine1", delay = "9us"}}]}}
flow = [{{transport = "mrc", size = "1..100k", count = 80, qps = 2, verify = true}}])",
                                                seed));
    EXPECT_EQ(run["verified"], true);
    EXPECT_EQ(run["timeouts"], 0);
  }
}

TEST(Multipath, AnIncastIsTrimmedUnlessThatIsTurnedOff) {
  const auto incast = [](std::string_view keys) {
    return good_report_of(fmt::format(
        "fabric = {{hosts = 17{}}}\nflow = [{{to = 'h0', transport = 'mrc', size = '256k', count = 1, verify = true}}]",
        keys));
  };
  const Json trimmed = incast("");
  EXPECT_GT(number(trimmed["trimmed_packets"]), 0);
  EXPECT_EQ(trimmed["retransmitted_packets"], trimmed["trimmed_packets"]);
  EXPECT_EQ(trimmed["dropped_packets"], 0);
  const Json queued = incast(", trim = false");
  EXPECT_EQ(queued["trimmed_packets"], 0);
  EXPECT_GT(number(queued["peak_queue_bytes"]), 4 * number(trimmed["peak_queue_bytes"]));
}

TEST(Multipath, FlowletsSpreadWhatEcmpPutsOnOneLink) {
  const std::string_view rc = "congestion = 'none'";
  const Json flowlets = sprayed("routing = 'flowlet'", rc);
  EXPECT_EQ(flowlets["retransmitted_packets"], 0);
  EXPECT_LT(number(flowlets["elapsed_us"]), number(sprayed("", rc)["elapsed_us"]));
}

}  // namespace
}  // namespace uroce::test
