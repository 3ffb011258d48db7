#include <set>

#include "scenario_rig.hpp"

namespace uroce::test {
namespace {

/// One flow from h0 to h1.
std::string flow_with(std::string_view keys, std::string_view top = "") {
  return fmt::format("{}\n[[flow]]\nfrom = 'h0'\nto = 'h1'\n{}\n", top, keys);
}

TEST(Flow, MeetsItsRateInCountedTimedAndEndlessRuns) {
  for (const double rate : {10e6, 650e6, 65e9}) {
    const double message_seconds = 8 * 8192 / rate;
    const Duration length = from_seconds(1000 * message_seconds);
    const std::string keys = fmt::format("size = '8k'\nrate = '{}bps'\n", rate);
    const Json counted = good_report_of(flow_with(keys + "count = 1000"));
    const Json timed = good_report_of(flow_with(keys, fmt::format("duration = '{}ns'", length.count())));
    const scenario::Scenario endless = scenario_from(flow_with(keys, "duration = 'endless'"));
    runners::SimulatedRun simulation(endless.runs[0]);
    const Json stopped = results::summarise(endless.runs[0], simulation.run([&] { return simulation.now() < length; }));
    for (const Json& run : {counted, timed, stopped})
      EXPECT_NEAR(number(run["goodput_gbps"]) * 1e9 / rate, 1, 0.01) << rate;
    EXPECT_EQ(stopped["partial"], true);
  }
}

TEST(Flow, MeetsItsRateWithMixedSizesInBursts) {
  const Json run = good_report_of(flow_with("size = '1..16k'\nrate = '1Gbps'\nburst = 7\nqps = 3\ncount = 500"));
  EXPECT_NEAR(number(run["goodput_gbps"]), 1, 0.01);
  EXPECT_EQ(run["messages"], 500);
  EXPECT_GT(run["completion_time_us"]["p50"], run["latency_us"]["p50"]);
}

TEST(Flow, HasExponentialGapsUnderPoissonArrivals) {
  std::vector<Time> sent;
  good_report_of(flow_with("size = 125\nrate = '10Mbps'\narrivals = 'poisson'\ncount = 2000"),
                 watching(0, [&](const wire::Packet&, Time now) { sent.push_back(now); }));
  ASSERT_EQ(sent.size(), 2000);
  EXPECT_NEAR(to_seconds(sent.back() - sent.front()), 0.2, 0.015);
  int above_mean = 0;
  for (std::size_t i = 1; i < sent.size(); ++i) above_mean += sent[i] - sent[i - 1] > 100us ? 1 : 0;
  EXPECT_NEAR(above_mean / 2000.0, std::exp(-1), 0.04);
}

TEST(Flow, CountsLatencyFromWhenAMessageWasDue) {
  // A round trip takes 4.7 µs, and a message is due every microsecond.
  const Json run = good_report_of(flow_with("size = 125\nrate = '1Gbps'\ndepth = 1\ncount = 100"));
  EXPECT_NEAR(number(run["latency_us"]["min"]), 4.7, 0.1);
  EXPECT_NEAR(number(run["latency_us"]["max"]), 100 * 4.75 - 99, 5);
  EXPECT_NEAR(number(run["jitter_us"]), 3.75, 0.1);
  EXPECT_THAT(remark_kinds(run), ElementsAre("rate_not_met"));
}

TEST(Flow, SendsOnlyBetweenItsStartAndItsEnd) {
  const Json run =
      good_report_of(flow_with("size = 1250\nrate = '1Gbps'\nstart = '500us'\nduration = '1ms'", "duration = '2ms'"));
  EXPECT_EQ(run["messages"], 100);
  EXPECT_NEAR(number(run["goodput_gbps"]), 1, 0.01);
  EXPECT_EQ(run["series"]["goodput_gbps"][49], 0);
  EXPECT_EQ(run["series"]["goodput_gbps"][100], 1);
}

TEST(Flow, MixesOperationsByWeightAndChecksThemAllUnderLoss) {
  for (const char* recovery : {"go-back-n", "selective"}) {
    const Json run = good_report_of(flow_with(
        fmt::format("operation = {{write = 4, read = 3, send = 2, atomic = 1}}\nsize = '0..9000'\nqps = 2\ndepth = 4\n"
                    "count = 1000\nverify = true\nrecovery = '{}'",
                    recovery),
        "fabric = {hosts = 2, loss = '2%'}"));
    EXPECT_EQ(run["verified"], true);
    EXPECT_EQ(run["messages"], 1000);
    EXPECT_EQ(run["flows"][0]["recovery"], recovery);
    EXPECT_GT(run["flows"][0]["retransmitted_packets"], 0);
    EXPECT_EQ(run["flows"][0]["retransmitted_packets"], run["retransmitted_packets"]);
    EXPECT_NEAR(number(run["hosts"][1]["counters"]["rx_write_requests"]), 400, 50);
    EXPECT_NEAR(number(run["hosts"][1]["counters"]["rx_atomic_requests"]), 100, 30);
  }
}

TEST(Flow, SendsExactlyItsCountInBatches) {
  for (const char* operation : {"write", "read", "send", "atomic"}) {
    const Json run =
        good_report_of(flow_with(fmt::format("operation = '{}'\nsize = 8\nqps = 3\ncount = 1001", operation)));
    EXPECT_EQ(run["bytes"], 8008);
    EXPECT_EQ(run["hosts"][0]["counters"]["tx_packets"], 1001);
    EXPECT_EQ(run["completion_time_us"]["min"], run["completion_time_us"]["max"]);
    EXPECT_NEAR(number(run["completion_time_us"]["max"]) / number(run["elapsed_us"]), 1, 0.005);
  }
}

TEST(Flow, NamesTheQpMessageAndOffsetOfWrongData) {
  for (const char* table : {"flow", "storage"})
    for (const auto& [operation, sender] : {std::pair{"write", 0}, {"read", 1}}) {
      const Json run = report_of(
          fmt::format("[[{}]]\nto = 'h1'\noperation = '{}'\nsize = '8k'\ncount = 500\ndepth = 4\nverify = true", table,
                      operation),
          corrupting(sender, sender == 1 && table == std::string_view("storage") ? 10 : 8, 4096));  // Identify is two
      EXPECT_EQ(run["ok"], false);
      EXPECT_EQ(run["verified"], false);
      EXPECT_THAT(run["error"].dump(), HasSubstr("from h0 to h1: wrong data on QP 0, message 3, offset 4101"))
          << table << operation;
    }
}

TEST(Flow, PutsItsSettingsOnTheWire) {
  for (const fabric::NodeId host : {0, 1}) {
    std::set<std::uint16_t> ports;
    std::set<std::uint32_t> psns;
    good_report_of(
        flow_with("dscp = 10\necn = 'ect1'\npriority = 5\nsource_port = 49152\nfirst_psn = 0xFFFFFF\nmtu = 512\n"
                  "qps = 2\nsize = 1024\ncount = 2",
                  "endpoint.vlan = 100"),
        watching(host, [&](const wire::Packet& packet, Time) {
          EXPECT_EQ(packet.ip.traffic_class, 10 * 4 + 1);
          EXPECT_EQ(packet.ethernet.vlan.id, 100);
          EXPECT_EQ(packet.ethernet.vlan.priority, 5);
          EXPECT_EQ(packet.payload.size(), host == 0 ? 512 : 0);
          ports.insert(packet.udp_source_port);
          psns.insert(packet.headers.psn.value());
        }));
    EXPECT_THAT(ports, ElementsAre(49152, 49153));
    if (host == 0) {
      EXPECT_THAT(psns, ElementsAre(0, 0xFFFFFF));
    }
  }
}

TEST(Flow, HasCongestionSettingsOfItsOwn) {
  const Json run = good_report_of(R"(duration = '300us'
    fabric = {hosts = 4, ecn = {kmin = '8k', kmax = '16k'}}
    flow = [{from = 'h1', to = 'h0'}, {from = 'h2', to = 'h0', ecn = false},
            {from = 'h3', to = 'h0', congestion = {min_rate = '30Gbps'}}])");
  EXPECT_LT(run["flows"][0]["series"]["allowed_gbps"].back(), 30);
  EXPECT_EQ(run["flows"][1]["ce_marked"], 0);
  EXPECT_EQ(run["flows"][1]["series"]["allowed_gbps"], Json::array());
  EXPECT_GE(run["flows"][2]["series"]["allowed_gbps"].back(), 30);
}

TEST(Flow, FailsAloneWhenItsLinkDoes) {
  const Json run = report_of(R"(fabric = {hosts = 3, link = [{name = 'h2-s0', fail_at = '20us'}]}
    flow = [{from = 'h0', size = '4k', rate = '1Gbps', count = 10, ack_timeout = 8}])");
  EXPECT_EQ(run["flows"][0]["messages"], 10);
  EXPECT_EQ(run["flows"][0]["error"], nullptr);
  EXPECT_EQ(run["flows"][1]["unfinished_messages"], 10);
  EXPECT_THAT(run["error"].dump(), testing::AllOf(HasSubstr("from h0 to h2"), HasSubstr("RETRY_EXC_ERR")));
  EXPECT_EQ(run["ok"], false);
}

TEST(Flow, SaysWhichHostsCannotConnect) {
  const Json run = report_of(flow_with("count = 1", "fabric = {hosts = 2, loss = 1}"));
  EXPECT_THAT(run["error"].dump(), HasSubstr("from h0 to h1 cannot connect"));
  EXPECT_EQ(run["goodput_gbps"], nullptr);
  EXPECT_EQ(run["partial"], true);
}

TEST(Storage, IsACommandThenDataThenAReply) {
  using Sent = std::pair<int, std::size_t>;
  std::vector<Sent> from_target;
  const auto note = [&](const wire::Packet& packet, Time) {
    if (packet.headers.opcode != 0x11) from_target.emplace_back(packet.headers.opcode, packet.payload.size());
  };
  // The commands that set up the controller come first. Then WRITE Only and SEND Only, or READ Request and SEND Only.
  const Json reads = good_report_of("storage = [{to = 'h1', count = 1}]", watching(1, note));
  EXPECT_THAT(std::span(from_target).last(2), ElementsAre(Sent(0x0A, 4096), Sent(0x04, 16)));
  good_report_of("storage = [{to = 'h1', count = 1, operation = 'write'}]", watching(1, note));
  EXPECT_THAT(std::span(from_target).last(2), ElementsAre(Sent(0x0C, 0), Sent(0x04, 16)));
  EXPECT_NEAR(number(reads["groups"][0]["iops"]) * number(reads["latency_us"]["p50"]), 1e6, 5e3);
}

TEST(Storage, RoundsSizesUpToBlocksAndSplitsLongMessages) {
  EXPECT_EQ(good_report_of("storage = [{to = 'h1', size = 100, count = 3, qps = 40}]")["bytes"], 3 * 512);
  const Json run =
      good_report_of("storage = [{to = 'h1', operation = 'read, write', size = '9M', count = 4, verify = true}]");
  EXPECT_EQ(run["bytes"], 36 << 20);
}

TEST(Storage, OutlastsLostAcknowledgements) {
  const Json run = good_report_of(R"(fabric = {hosts = 2, loss = '15%'}
    storage = [{to = 'h1', operation = ['read', 'write'], size = 512, depth = 1, count = 1500, verify = true}])");
  EXPECT_EQ(run["messages"], 1500);
  EXPECT_EQ(run["verified"], true);
}

TEST(Disturbance, TimedPausesHoldBackOnlyTheirPriority) {
  const Json run = good_report_of(R"(duration = '4ms'
    fabric = {hosts = 3, rate = '10Gbps', pfc = [3, 4]}
    flow = [{from = 'h1', to = 'h0', size = 1250, rate = '100Mbps', ecn = 'off'},
            {from = 'h2', to = 'h0', size = 1250, rate = '100Mbps', ecn = 'off', dscp = 34}]
    pause = [{host = 'h0', priority = 3, start = '100us', duration = '500us', every = '1ms'}])");
  EXPECT_NEAR(number(run["flows"][0]["latency_us"]["max"]), 500, 15);
  EXPECT_LT(run["flows"][1]["latency_us"]["max"], 20);
  EXPECT_EQ(run["links"][1]["to"], "h0");
  EXPECT_NEAR(number(run["links"][1]["paused_us"]), 4 * 500, 10);
  EXPECT_THAT(remark_kinds(run), ElementsAre("pauses_without_marks"));
}

TEST(Disturbance, AStalledReceiverLosesNothingUnderPfc) {
  const Json run = good_report_of(flow_with("count = 40\nverify = true\ncongestion = 'none'", R"(
    fabric = {hosts = 2, pfc = [3]}
    endpoint.pfc = {xoff = '32k', xon = '16k'}
    stall = [{host = 'h1', start = '20us', duration = '1ms'}])"));
  EXPECT_NEAR(number(run["elapsed_us"]), 1200, 30);
  EXPECT_GT(run["hosts"][1]["counters"]["tx_pause_frames"], 0);
  EXPECT_EQ(run["retransmitted_packets"], 0);
}

}  // namespace
}  // namespace uroce::test
