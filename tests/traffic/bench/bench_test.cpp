// Runs that succeed. The cable carries 100 Gb/s, and takes 1 µs each way.
#include <set>

#include "bench_rig.hpp"

namespace uroce::test {
namespace {

std::vector<Workload> every_kind_of_message() {
  std::vector<Workload> plans{{.operation = Op::read, .size = 2500},
                              {.operation = Op::atomic, .size = 8},
                              {.operation = Op::atomic, .size = 8, .compare_swap = true},
                              {.operation = Op::read, .transport = QpType::xrc_initiator, .size = 2500},
                              {.operation = Op::atomic, .transport = QpType::xrc_initiator, .size = 8}};
  for (const QpType transport : {QpType::rc, QpType::uc, QpType::ud, QpType::xrc_initiator})
    for (const bool immediate : {false, true}) {
      const std::uint32_t size = transport == QpType::ud ? 1001 : 2500;
      for (const bool srq : {false, true})
        plans.push_back(
            {.operation = Op::send, .transport = transport, .size = size, .immediate = immediate, .srq = srq});
      if (transport != QpType::ud) plans.push_back({.transport = transport, .size = size, .immediate = immediate});
    }
  return plans;
}

struct EveryKind : BenchRig, testing::TestWithParam<Workload> {
  Workload stream() const {
    Workload checked = plan;
    checked.qps = 2;
    checked.depth = 8;
    checked.count = 75;
    checked.verify = true;
    return checked;
  }

  Workload plan = GetParam();
};

INSTANTIATE_TEST_SUITE_P(, EveryKind, testing::ValuesIn(every_kind_of_message()), [](const auto& info) {
  const Workload& plan = info.param;
  return fmt::format("{}_{}{}{}{}", name_of(plan.transport), plan.name(), plan.immediate ? "_immediate" : "",
                     plan.srq ? "_srq" : "", plan.compare_swap ? "_swap" : "");
});

TEST_P(EveryKind, IsVerified) {
  const BenchResult result = run(stream());
  EXPECT_TRUE(result.verified());
  EXPECT_EQ(result.messages(), 150);
  EXPECT_EQ(result.lost_messages(), 0);
  EXPECT_EQ(result.counters.value_or(Counters{}).retransmitted_packets, 0);
  EXPECT_EQ(served.at(0).result.value_or(BenchResult{}).messages(), 150);
}

TEST_P(EveryKind, IsVerifiedInBothDirectionsUnderLoss) {
  lose_share(0.05);
  plan.bidirectional = true;
  const BenchResult result = run(stream());
  EXPECT_TRUE(result.verified());
  EXPECT_EQ(result.messages() + result.lost_messages().value_or(0), 300);
  if (plan.is_reliable())
    EXPECT_GT(result.counters.value_or(Counters{}).retransmitted_packets, 0);
  else
    EXPECT_THAT(result.messages(), testing::AllOf(testing::Gt(225), testing::Lt(300)));
}

TEST_P(EveryKind, CountsOnlyWhatArrivedWithoutVerifyingIt) {
  lose_share(0.05);
  Workload unchecked = stream();
  unchecked.verify = false;
  const BenchResult result = run(unchecked);
  EXPECT_EQ(result.lost_messages(), 150 - result.messages());
  if (!plan.is_reliable()) {
    EXPECT_THAT(result.messages(), testing::AllOf(testing::Gt(110), testing::Lt(150)));
  }
}

TEST_P(EveryKind, RunsForItsDuration) {
  plan.duration = 100us;
  plan.depth = 16;
  const BenchResult result = run(plan);
  EXPECT_FALSE(result.verified());
  EXPECT_NEAR(to_seconds(result.client.elapsed), 100e-6, 6e-6);
  EXPECT_GT(result.messages(), 400);
  EXPECT_EQ(result.messages(), result.client.completed);
}

TEST_P(EveryKind, HasTheCablesLatency) {
  plan.size = 8;
  plan.count = 300;
  plan.latency = plan.verify = true;
  const BenchResult result = run(plan);
  EXPECT_EQ(result.messages(), 300);
  const double expected = plan.pushes_data() ? 1 : 2;
  EXPECT_NEAR(result.latency_us(0.5), expected, 0.02);
  EXPECT_NEAR(result.latency_us(0.999), expected, 0.02);
}

TEST_P(EveryKind, MeasuresLatencyUnderLoss) {
  lose_share(0.05);
  plan.count = 100;
  plan.latency = plan.verify = true;
  const BenchResult result = run(plan);
  EXPECT_EQ(result.messages() + result.client.unanswered, 100);
  EXPECT_EQ(result.client.unanswered == 0, plan.is_reliable());
  EXPECT_LT(result.latency_us(0.5), 2.5);
}

using Bench = BenchRigTest;

TEST_F(Bench, PutsThePlansOpcodeOnTheWire) {
  std::set<int> opcodes;
  lan.fate = [&](FrameBytes& frame) {
    wire::Packet packet;
    if (!wire::parse_frame(frame, packet) && packet.payload.size() == 11) opcodes.insert(packet.headers.opcode);
    return 1;
  };
  for (Workload plan : every_kind_of_message()) {
    if (plan.operation == Op::atomic || plan.srq) continue;
    plan.size = 11;
    plan.count = 1;
    run(plan);
  }
  EXPECT_THAT(opcodes, testing::ElementsAre(0x04, 0x05, 0x0A, 0x0B, 0x10, 0x24, 0x25, 0x2A, 0x2B, 0x64, 0x65, 0xA4,
                                            0xA5, 0xAA, 0xAB, 0xB0));
}

TEST_F(Bench, VerifiesOddSizes) {
  for (const Op operation : {Op::write, Op::read, Op::send})
    for (const std::uint32_t size : {0, 1, 7, 1023, 1024, 1025}) {
      SCOPED_TRACE(fmt::format("{} of {}", Workload{operation}.name(), size));
      EXPECT_EQ(run({.operation = operation, .size = size, .depth = 3, .count = 10, .verify = true}).messages(), 10);
    }
}

TEST_F(Bench, DoesNotTakeALossOfTinyDatagramsForWrongData) {
  lose_share(0.2);
  EXPECT_TRUE(run({.operation = Op::send, .transport = QpType::ud, .size = 1, .depth = 4, .count = 200, .verify = true})
                  .verified());
}

TEST_F(Bench, DoesNotTakeAWrongTinyDatagramForAnotherMessage) {
  lan.fate = [count = 0](FrameBytes& frame) mutable {
    tamper(frame, [&](MutableBytes payload) {
      if (payload.size() == 1 && count++ == 5) payload[0] ^= 1;
    });
    return 1;
  };
  EXPECT_THAT(error_of({.operation = Op::send, .transport = QpType::ud, .size = 1, .count = 10, .verify = true}),
              HasSubstr("wrong data on QP 0, message 5, offset 0"));
}

TEST_F(Bench, DoesNotTakeDuplicatesForWrongData) {
  lan.fate = [count = 0](FrameBytes&) mutable { return ++count % 7 == 0 ? 2 : 1; };
  for (Workload plan : every_kind_of_message()) {
    plan.depth = 8;
    plan.count = 40;
    plan.verify = true;
    EXPECT_TRUE(run(plan).verified());
  }
}

TEST_F(Bench, VerifiesAMixOfOperationsAndSizesInBothDirections) {
  lose_share(0.02);
  BenchPlan plan = Workload{.qps = 3, .depth = 5, .count = 200, .bidirectional = true, .verify = true};
  plan.flow.load.shares = {0.25, 0.25, 0.25, 0.25};
  plan.flow.load.sizes = flows::Sizes::between(0, 3000);
  const BenchResult result = run_plan(plan);
  EXPECT_TRUE(result.verified());
  EXPECT_EQ(result.messages(), 1200);
  EXPECT_NEAR(result.bytes(), 1200 * (0.75 * 1500 + 0.25 * 8), 1200 * 100);
}

TEST_F(Bench, CountsOnlyPayloadAsGoodput) {
  // Each 4096 bytes bring 58 of headers and 24 of framing.
  EXPECT_NEAR(run({.count = 300}, 4096).goodput_bits_per_second(), 100e9 * 4096 / 4178, 0.3e9);
}

TEST_F(Bench, RunsManyQps) {
  lose_share(0.01);
  for (const QpType transport : {QpType::rc, QpType::uc}) {
    const BenchResult result = run({.operation = Op::send,
                                    .transport = transport,
                                    .size = 64,
                                    .qps = 300,
                                    .depth = 2,
                                    .count = 5,
                                    .verify = true});
    EXPECT_TRUE(result.verified());
    EXPECT_EQ(result.client.completed, 1500);
  }
}

TEST(BenchMessageSize, HoldsTheMostQpNumbersAndSizes) {
  std::vector<flows::Sizes::Point> points;
  for (std::uint32_t point = 1; point <= 100'000; ++point)
    points.push_back({1'000'000'000 + point, point / 100'000.0 / 3});
  const bench::BenchMessage largest{.kind = bench::BenchMessage::Kind::plan,
                                    .plan = {.flow = {.load = {.sizes = flows::Sizes(points)}}},
                                    .qps = std::vector<std::uint32_t>(BenchPlan::max_unreliable_qps, 0xFFFFFE)};
  EXPECT_LT(largest.encode().size() + 1000, bench::BenchMessage::max_bytes);
}

TEST_F(Bench, OneServerTakesManyClientsWhoseFiguresAddUp) {
  for (std::uint32_t number = 0; number < 12; ++number)
    start({.operation = number % 2 == 0 ? Op::write : Op::read,
           .size = 100 + number,
           .depth = 4,
           .count = 50 + number,
           .verify = true,
           .seed = number});
  EXPECT_TRUE(lan.run_until([&] { return server->client_count() == 12; }));
  finish();
  std::uint64_t total = 0;
  for (const Client& client : clients) {
    EXPECT_TRUE(client.result.verified()) << client.error;
    total += client.result.messages();
  }
  EXPECT_EQ(total, 12 * 50 + 66);
  EXPECT_EQ(node.device.counters().rx_read_requests, 6 * 50 + 36);
  for (const bench::ServedRun& run : served) total -= run.result.value_or(BenchResult{}).messages();
  EXPECT_EQ(total, 0);
}

struct Rate : BenchRig, testing::TestWithParam<double> {
  void expect_met(const BenchResult& result) const {
    EXPECT_NEAR(result.goodput_bits_per_second(), plan.rate, 0.01 * plan.rate);
    EXPECT_NEAR(result.messages(), 1000, 10);
  }

  Workload plan{.size = 4096, .qps = 2, .rate = GetParam()};
  const Duration thousand_messages = from_seconds(1000 * 4096 * 8 / GetParam());
};
INSTANTIATE_TEST_SUITE_P(, Rate, testing::Values(10e6, 650e6, 65e9));

TEST_P(Rate, IsMetInACountedRun) {
  plan.count = 500;
  expect_met(run(plan, 4096));
}

TEST_P(Rate, IsMetInATimedRun) {
  plan.duration = thousand_messages;
  expect_met(run(plan, 4096));
}

TEST_P(Rate, IsMetInAnEndlessRunThatIsInterrupted) {
  const Client& client = start_running(plan);
  lan.run_for(thousand_messages);
  client.bench->interrupt();
  finish();
  EXPECT_TRUE(client.result.interrupted);
  expect_met(client.result);
}

TEST_F(Bench, ARateOfOneMessageAMinuteIsNotTakenForAStall) {
  EXPECT_EQ(run({.size = 60, .count = 3, .rate = 8}).messages(), 3);
}

TEST_F(Bench, AnInterruptStopsBothDirectionsAndKeepsTheResult) {
  for (const QpType transport : {QpType::rc, QpType::uc}) {
    const Client& client =
        start_running({.transport = transport, .size = 512, .depth = 4, .bidirectional = true, .verify = true});
    lan.run_for(50us);
    client.bench->interrupt();
    finish(1s);
    EXPECT_TRUE(client.result.verified()) << client.error;
    EXPECT_TRUE(served.back().result.value_or(BenchResult{}).interrupted) << served.back().error;
  }
}

TEST(BenchLayouts, TheDefaultDepthKeepsToTheLimitForAllQps) {
  EXPECT_EQ(bench::usual_depth({.sizes = flows::Sizes(8), .qps = 16384}), 64U);
}

}  // namespace
}  // namespace uroce::test
