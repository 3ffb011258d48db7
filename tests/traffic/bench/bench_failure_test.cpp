// Runs that must fail, and say why.
#include <uroce/api/uroce.hpp>

#include "bench_rig.hpp"

namespace uroce::test {
namespace {

using bench::BenchMessage;

struct WrongData : BenchRigTest {
  static constexpr std::uint32_t size = 999;

  /// Changes the payload of the data packet with this number, counted from 0, and repairs its ICRC.
  void change_packet(int number, const std::function<void(MutableBytes)>& change) {
    lan.fate = [this, number, change](FrameBytes& frame) mutable {
      tamper(frame, [&](MutableBytes payload) {
        if (payload.size() != size) return;
        if (number-- == 0) change(payload);
        payloads.emplace_back(payload.begin(), payload.end());
      });
      return 1;
    };
  }

  static Workload checked(Workload plan) {
    plan.size = size;
    plan.depth = 1;
    plan.count = 20;
    plan.verify = true;
    return plan;
  }

  const std::vector<Workload> streams{{.operation = Op::write},
                                      {.operation = Op::write, .immediate = true},
                                      {.operation = Op::read},
                                      {.operation = Op::send},
                                      {.operation = Op::send, .srq = true},
                                      {.operation = Op::write, .transport = QpType::uc},
                                      {.operation = Op::send, .transport = QpType::uc},
                                      {.operation = Op::send, .transport = QpType::ud}};
  std::vector<FrameBytes> payloads;
};

TEST_F(WrongData, IsNamedByQpMessageAndOffset) {
  for (Workload plan : streams)
    for (const std::size_t offset : {500, 998}) {
      plan.qps = 2;
      change_packet(7, [&](MutableBytes payload) { payload[offset] ^= 0x10; });
      EXPECT_THAT(error_of(checked(plan)), HasSubstr(fmt::format("wrong data on QP 1, message 3, offset {}:", offset)));
      EXPECT_FALSE(served.back().result);
    }
}

TEST_F(WrongData, IsFoundInTheLastMessageAndInItsFirstByte) {
  for (const Workload& plan : streams) {
    change_packet(19, [](MutableBytes payload) { payload[0] ^= 1; });
    EXPECT_THAT(error_of(checked(plan)), HasSubstr("wrong data on QP 0, message 19, offset 0"));
  }
}

TEST_F(WrongData, ThatIsOnlyStaleIsFound) {
  for (const Workload& plan : streams) {
    // An unreliable SEND that repeats an earlier one is a duplicate, which its transport allows.
    if (!plan.is_reliable() && plan.operation == Op::send) continue;
    change_packet(5, [&](MutableBytes payload) { std::ranges::copy(payloads.back(), payload.begin()); });
    EXPECT_THAT(error_of(checked(plan)), HasSubstr("wrong data on QP 0, message 5"));
  }
}

TEST_F(WrongData, IsFoundInAPingPongOnTheWayThereOrBack) {
  for (const Op operation : {Op::write, Op::send})
    for (const int packet : {4, 5}) {
      change_packet(packet, [](MutableBytes payload) { payload[40] ^= 1; });
      EXPECT_THAT(error_of(checked({.operation = operation, .latency = true})), HasSubstr("message 3, offset 40"));
    }
}

TEST_F(WrongData, FromAnAtomicIsFound) {
  const auto add_twice = [&](int number) {
    lan.fate = [number](FrameBytes& frame) mutable {
      wire::Packet packet;
      if (wire::parse_frame(frame, packet) || packet.headers.opcode != wire::op::fetch_add || number-- != 0) return 1;
      frame[frame.size() - wire::icrc_bytes - 9] = 2;
      tamper(frame, [](MutableBytes) {});
      return 1;
    };
    return error_of({.operation = Op::atomic, .size = 8, .count = 10, .verify = true});
  };
  EXPECT_THAT(add_twice(4), HasSubstr("QP 0, message 5: the atomic found 6, expected 5"));
  EXPECT_THAT(add_twice(9), HasSubstr("10 messages completed, but 11 took effect"));
}

TEST_F(WrongData, PassesWithoutVerifyAndIsNotCalledVerified) {
  change_packet(3, [](MutableBytes payload) { payload[0] ^= 1; });
  EXPECT_FALSE(run({.size = size, .count = 10}).verified());
  EXPECT_EQ(payloads.size(), 10);
}

struct Vanishing : BenchRigTest {
  void cut_the_cable() {
    lan.fate = [](FrameBytes&) { return 0; };
  }
  void mend_the_cable() { lose_share(0); }

  const std::vector<Workload> endless{{.size = 64, .depth = 4},
                                      {.operation = Op::read, .size = 64, .depth = 4, .bidirectional = true},
                                      {.operation = Op::send, .size = 64, .latency = true},
                                      {.operation = Op::send, .transport = QpType::ud, .size = 64, .rate = 1e5},
                                      {.transport = QpType::uc, .size = 64, .depth = 4, .verify = true}};
};

TEST_F(Vanishing, PeersAreNoticedByBothEndsWithinSeconds) {
  for (const Workload& plan : endless) {
    const Client& client = start_running(plan);
    lan.run_for(20us);
    cut_the_cable();
    finish(4s);
    EXPECT_THAT(client.error, HasSubstr("the peer stopped answering"));
    EXPECT_THAT(served.back().error, HasSubstr("the peer stopped answering"));
    EXPECT_EQ(node.device.qp_count() + node.device.key_count(), 0);
    mend_the_cable();
  }
  EXPECT_EQ(run({.count = 1}).messages(), 1);
}

TEST_F(Vanishing, AtAnyMomentOfARunHangsNeitherEnd) {
  for (int frames = 0; frames < 40; ++frames) {
    SCOPED_TRACE(frames);
    lan.fate = [left = frames](FrameBytes&) mutable { return left-- > 0 ? 1 : 0; };
    const Client& client = start({.size = 8, .count = 1, .verify = true});
    finish(10s);
    EXPECT_EQ(client.error.empty(), client.result.verified());
    EXPECT_EQ(node.device.qp_count() + node.device.key_count(), 0);
    lan.run_for(6s);
  }
  EXPECT_THAT(clients.front().error, HasSubstr("no answer from 192.0.2.1"));
  EXPECT_TRUE(clients.back().result.verified());
}

TEST_F(Vanishing, AClientThatExitsEndsOnlyItsOwnRun) {
  Client& leaver = start_running(endless.front());
  const Client& stayer = start_running({.size = 64, .depth = 1, .count = 100, .verify = true});
  leaver.bench.reset();
  finish(1s);
  EXPECT_EQ(served.at(0).error, "the peer closed the connection");
  EXPECT_EQ(stayer.result.messages(), 100);
}

TEST_F(Vanishing, AServerThatExitsIsReportedAndThenAbsent) {
  const Client& client = start_running(endless.front());
  server.reset();
  finish(1s);
  EXPECT_EQ(client.error, "the peer closed the connection");
  EXPECT_THAT(error_of({}), HasSubstr("nothing listens on that port"));
}

TEST_F(Vanishing, AServerThatIsStuckWhileItsDeviceAnswersIsGivenUp) {
  const Client& client = start_running({.size = 8, .latency = true});
  node.step = [](Time) { return never; };
  EXPECT_TRUE(lan.run_until([&] { return !client.bench; }));
  EXPECT_THAT(client.error, HasSubstr("the peer answers, but takes no messages"));
}

TEST_F(Vanishing, AnInterruptStillGivesAResult) {
  const Client& client = start_running({.size = 64, .depth = 4, .verify = true});
  lan.run_for(20us);
  cut_the_cable();
  client.bench->interrupt();
  finish(4s);
  EXPECT_GT(client.result.messages(), 0) << client.error;
  EXPECT_FALSE(client.result.verified());
}

/// The test plays a client that says what it likes.
struct RudeClient : BenchRigTest {
  std::string complaint_about(const std::vector<std::string>& texts) {
    const ProtectionDomain domain(device);
    CompletionQueue cq(device);
    CompletionQueue answers(device);
    const MemoryRegion memory(domain, 1 << 18);
    QueuePair qp(domain, cq, {.receive_cq = &answers});
    for (const std::uint64_t at : {1 << 16, 2 << 16}) qp.post_receive({at, memory.slice(at, 1 << 16)});
    const Connection connection(qp, ip("192.0.2.1"), bench::default_bench_port);
    connection.wait();
    for (const std::string& text : texts) {
      std::ranges::copy(text, memory.bytes().begin());
      qp.post_send({.local = memory.slice(0, text.size())});
      cq.wait();
    }
    for (;;) {
      const Completion answer = answers.wait(1min);
      const BenchMessage message = BenchMessage::decode(memory.bytes().subspan(answer.id, answer.byte_length));
      if (message.kind == BenchMessage::Kind::failure) return message.text;
    }
  }

  void TearDown() override {
    finish();
    EXPECT_EQ(run({.count = 1}).messages(), 1);
  }

  Device& device = add_client().node.device;
};

TEST_F(RudeClient, IsToldWhatIsWrongWithItsPlan) {
  for (const auto& [plan, complaint] : std::initializer_list<std::pair<const char*, const char*>>{
           {R"("qps":0)", "the number of QPs (-q) is 0"},
           {R"("qps":131073)", "must be from 1 to 131072"},
           {R"("qps":4096,"depth":8192)", "the depth (-t) is 8192, but must be from 1 to 256"},
           {R"("sizes":{"bytes":[2147483649],"shares":[1]})", "the message size (-s)"},
           {R"("sizes":{"bytes":[2147483648],"shares":[1]},"qps":64,"depth":8192,"verify":true)",
            "MiB are left; lower -s, -q or -t"},
           {R"("shares":[0,0,0,0])", "must be write, read, send or atomic"},
           {R"("transport":1)", "must be rc, uc, ud, xrc or mrc"},
           {R"("transport":161)", "must be rc, uc, ud, xrc or mrc"},
           {R"("rate":-1)", "--rate must be"},
           {R"("end":9223372036854775806)", "the duration (-D)"},
           {R"("shares":[0,1,0,0],"transport":32)", "READ and atomics need RC"},
           {R"("transport":32)", "the peer named 0 QPs, where the plan has 1"},
           {R"("qps":4294967304)", "a number that is too large"},
           {R"("transport":256)", "a number that is too large"},
           {R"("count":-1)", "a fraction or a negative number"},
           {R"("depth":1e300)", "a fraction or a negative number"},
           {R"("sizes":{"bytes":[9,8],"shares":[0.5,1]})", "must rise"},
           {R"("sizes":{"bytes":[],"shares":[]})", "must rise"},
           {R"("sizes":{"bytes":[8,9],"shares":[1]})", "cannot be read"},
           {R"("burst":0)", "--burst is 0"},
           {R"("qps":"many")", "cannot be read"}})
    EXPECT_THAT(complaint_about({fmt::format(R"({{"version":2,"kind":1,"plan":{{"load":{{{}}}}}}})", plan)}),
                HasSubstr(complaint));
  EXPECT_THAT(complaint_about({R"({"version":2,"kind":1,"plan":{"load":{"transport":32}},"qps":[1]})"}),
              HasSubstr("peer's QP is 1"));
}

TEST_F(RudeClient, IsToldThatItIsNotABenchClient) {
  for (const char* text : {"", "GET / HTTP/1.1", "[]", "{\"kind\":1", "\xFF\xFE"})
    EXPECT_THAT(complaint_about({text}), HasSubstr("not `uroce bench`: its message cannot be read"));
  EXPECT_THAT(complaint_about({std::string(40000, '[')}), HasSubstr("nested too deeply"));
  const std::string plan = R"({"version":2,"kind":1,"a_later_key":1})";
  for (const int kind : {0, 1, 2, 4, 5, 6, 99})
    EXPECT_THAT(complaint_about({plan, fmt::format(R"({{"version":2,"kind":{}}})", kind)}), HasSubstr("out of order"));
}

TEST_F(RudeClient, OfAnotherVersionIsToldSo) {
  EXPECT_THAT(complaint_about({R"({"kind":1,"plan":{"size":8}})"}), HasSubstr("another version of uroce"));
}

TEST_F(RudeClient, ThatSaysNothingIsDropped) {
  EXPECT_THAT(complaint_about({}), HasSubstr("the client is connected but does not go on"));
}

TEST(ServerLimits, MemoryIsSharedByAllClientsAndGivenBack) {
  BenchRig rig({.max_bytes = 3 << 20});
  const Workload large{.size = 2 << 20, .count = 1, .rate = 1e9};
  rig.start_running(large);
  EXPECT_THAT(rig.error_of(large), HasSubstr("the server says: the run needs 3 MiB here, and 0 MiB are left"));
  EXPECT_EQ(rig.run(large).messages(), 1);
}

TEST(ServerLimits, AClientTooManyIsRefused) {
  BenchRig rig({.max_clients = 1});
  rig.start_running({.size = 8, .count = 1, .rate = 1000});
  EXPECT_THAT(rig.error_of({}), HasSubstr("refused the connection"));
}

TEST(ServerLimits, ACallerThatSendsNoPlanMakesRoomForAClient) {
  BenchRig rig({.max_clients = 1});
  bench::ControlQp stray(rig.add_client().provider);
  stray.endpoint().connect(ip("192.0.2.1"), bench::default_bench_port, {});
  ASSERT_TRUE(rig.lan.run_until([&] { return rig.server->client_count() == 1; }));
  EXPECT_FALSE(rig.lan.run_until([&] { return rig.server->client_count() == 0; }, 2s));
  EXPECT_EQ(rig.error_of({.count = 1}), "");
}

TEST(ServerLimits, ADatagramLongerThanThePathMtuIsRefusedByTheClient) {
  EXPECT_THAT(BenchRig().error_of({.operation = Op::send, .transport = QpType::ud, .size = 1025}),
              HasSubstr("the path MTU is 1024; give a smaller size"));
}

}  // namespace
}  // namespace uroce::test
