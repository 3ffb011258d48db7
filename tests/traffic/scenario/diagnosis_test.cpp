#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

TEST(Diagnosis, NamesAVictimItsCongestedPortAndThePausesBetween) {
  const Json run = good_report_of(R"(duration = "2ms"
endpoint.congestion = "none"
fabric = {topology = "leaf-spine", hosts = 12, spines = 1, uplink_rate = "400Gbps", pfc = "3,xoff=64KiB"}
flow = [{name = "incast", from = "h0..h3", to = "h6"}, {name = "bystander", from = "h4", to = "h7"}])");
  ASSERT_EQ(run["victim_flows"], 1);
  const Json& victim = run["victims"][0];
  EXPECT_EQ(victim["name"], "bystander");
  EXPECT_EQ(victim["congested_port"], (Json{{"from", "leaf1"}, {"to", "h6"}}));
  EXPECT_EQ(victim["pauses"].back()["from"], "spine0");
}

TEST(Diagnosis, NamesTheLinkOnWhichEcmpCollided) {
  const Json run = good_report_of(R"(duration = "500us"
fabric = {topology = "leaf-spine", hosts = 16, spines = 8, pfc = [3]}
flow = [{congestion = "none"}])");
  ASSERT_THAT(run["collisions"], testing::Not(testing::IsEmpty()));
  const Json& worst = run["collisions"][0];
  EXPECT_EQ(worst["flows"].size(), worst["qps"]);
  for (const Json& named : worst["flows"])
    for (const Json& flow : run["flows"])
      EXPECT_TRUE(flow["source"] != named["source"] || number(flow["goodput_gbps"]) < 55);
}

TEST(Diagnosis, NamesTheRankThatHeldACollectiveUp) {
  const auto straggler = [](std::string_view link) {
    return good_report_of(
        fmt::format("fabric = {{hosts = 6, link = [{}]}}\ncollective = [{{operation = 'all-reduce', iterations = 2}}]",
                    link))["groups"][0]["held_up_by"];
  };
  EXPECT_EQ(straggler(""), nullptr);
  EXPECT_EQ(straggler("{name = 'h3-s0', degrade_at = '10us', degraded_rate = '25Gbps'}")["rank"], 3);
}

TEST(Diagnosis, BlamesNoRankForItsRole) {
  for (const std::string_view kind :
       {"'all-reduce', algorithm = 'tree'", "'all-reduce', algorithm = 'halving-doubling'", "'broadcast'",
        "'broadcast', algorithm = 'tree'", "'all-to-all'"}) {
    const auto straggler = [&](std::string_view link) {
      return good_report_of(fmt::format(
          "fabric = {{hosts = 8, pfc = [3], link = [{}]}}\ncollective = [{{operation = {}, iterations = 2}}]", link,
          kind))["groups"][0]["held_up_by"];
    };
    EXPECT_EQ(straggler(""), nullptr) << kind;
    for (const int rank : {1, 5})
      EXPECT_EQ(straggler(fmt::format("{{name = 'h{}-s0', rate = '10Gbps'}}", rank))["rank"], rank) << kind;
  }
}

TEST(Diagnosis, ADegradedLinkIsAsFullAsItsRateAllows) {
  const Json run = good_report_of(R"(duration = "2ms"
fabric = {hosts = 2, link = [{name = "h0-s0", degrade_at = "1ms", degraded_rate = "10Gbps"}]}
flow = [{congestion = "none"}])");
  EXPECT_GT(number(run["utilisation"]), 0.98);
  EXPECT_EQ(run["links"][0]["rate_gbps"], 55);
}

TEST(Diagnosis, MessagesWaitForAQpOnlyIfTheUserSetTooFew) {
  const auto with = [](std::string_view qps) {
    return good_report_of(fmt::format(
        "fabric = {{hosts = 2, delay = '50us'}}\nflow = [{{size = '1k', load = '20%', duration = '500us'{}}}]", qps));
  };
  const Json usual = with("");
  EXPECT_LT(number(usual["slowdown"]["p99"]), 1.05);
  EXPECT_THAT(remark_kinds(usual), testing::IsEmpty());
  EXPECT_THAT(remark_kinds(with(", qps = 64")), ElementsAre("waiting_for_qps"));
}

TEST(Diagnosis, ALoneReadIsNotSlow) {
  const Json run = good_report_of("fabric.hosts = 2\nflow = [{operation = 'read', size = '8M', count = 1}]");
  EXPECT_LT(number(run["slowdown"]["p99"]), 1.02);
}

TEST(Diagnosis, SaysWhenTheTimeWentOnAckTimeouts) {
  const Json run = good_report_of(
      "flow = [{name = 'one', size = '8k', count = 1}]\nfault = [{flow = 'one', packet = 2, action = 'drop'}]");
  EXPECT_THAT(remark_kinds(run), ElementsAre("waiting_for_timeouts"));
  EXPECT_THAT(run["remarks"][0]["message"].get<std::string>(), HasSubstr("ack_timeout"));
}

TEST(Diagnosis, ADynamicThresholdSharesTheBufferAmongThePausedPorts) {
  for (const int senders : {2, 8}) {
    const Json run = good_report_of(fmt::format(R"(duration = "1ms"
endpoint = {{congestion = "none", qp_window = "8M", link_window = "8M"}}
fabric = {{hosts = {}, buffer = "4M", pfc = {{priorities = [3], alpha = "1/8"}}}}
flow = [{{to = "h0"}}])",
                                                senders + 1));
    // Each port holds alpha times what is free.
    const double expected = (4 << 20) * senders / (8.0 + senders);
    EXPECT_NEAR(number(run["peak_queue_bytes"]), expected, 0.2 * expected) << senders;
    EXPECT_EQ(run["dropped_packets"], 0);
  }
}

}  // namespace
}  // namespace uroce::test
