// The connection manager on a network that loses and repeats its messages.
#include <random>

#include "support/environment.hpp"
#include "two_hosts.hpp"

namespace uroce::test {
namespace {

/// A kind of message, and how many copies of the first one arrive.
struct OneMishap : testing::TestWithParam<std::tuple<CmKind, int>> {
  static void strike(TwoHosts& hosts) { hosts.alter_count(std::get<0>(GetParam()), std::get<1>(GetParam()), 1); }
  static void expect_clean_end(TwoHosts& hosts) {
    EXPECT_TRUE(hosts.forgets_everything());
    EXPECT_FALSE(hosts.listener->poll());
    EXPECT_THAT(hosts.take_kinds(), testing::Contains(std::get<0>(GetParam())));
  }
};
struct MishapInAConnection : OneMishap {};
struct MishapInARejection : OneMishap {};
struct MishapInALookup : OneMishap {};

TEST_P(MishapInAConnection, ChangesNothing) {
  // With the smaller link, the server first answers with a REJ; being slow, it then answers with an MRA.
  TwoHosts hosts({.mtu = 1500});
  strike(hosts);
  Ends ends = hosts.make_ends();
  hosts.dial(ends);
  hosts.lan.run_for(1s);
  hosts.answer(ends);
  ends.server->wait();
  EXPECT_TRUE(hosts.carries_data(ends));
  ends.client->close();
  expect_clean_end(hosts);
  EXPECT_EQ(ends.server->state(), ConnectionState::closed);
  EXPECT_EQ(ends.server->error() + ends.client->error(), "");
}

TEST_P(MishapInARejection, ChangesNothing) {
  TwoHosts hosts;
  strike(hosts);
  Ends ends = hosts.make_ends();
  hosts.dial(ends);
  hosts.listener->next(1s).reject(bytes_of("no"));
  expect_clean_end(hosts);
  EXPECT_EQ(ends.client->reject_reason(), 28);
  EXPECT_EQ(text_of(ends.client->private_data()), "no");
}

TEST_P(MishapInALookup, ChangesNothing) {
  TwoHosts hosts;
  hosts.listen_in(PortSpace::udp);
  strike(hosts);
  Ends ends = hosts.make_ends(QpType::ud);
  hosts.join(ends);
  expect_clean_end(hosts);
  EXPECT_EQ(ends.client->target().qp, ends.server_qp.number());
}

auto lost_or_doubled(auto... kinds) { return testing::Combine(testing::Values(kinds...), testing::Values(0, 2)); }

std::string name_mishap(const testing::TestParamInfo<OneMishap::ParamType>& info) {
  return std::string(name_of(std::get<0>(info.param))) + (std::get<1>(info.param) == 0 ? "_lost" : "_doubled");
}

INSTANTIATE_TEST_SUITE_P(, MishapInAConnection,
                         lost_or_doubled(CmKind::req, CmKind::rej, CmKind::mra, CmKind::rep, CmKind::rtu, CmKind::dreq,
                                         CmKind::drep),
                         name_mishap);
INSTANTIATE_TEST_SUITE_P(, MishapInARejection, lost_or_doubled(CmKind::req, CmKind::rej), name_mishap);
INSTANTIATE_TEST_SUITE_P(, MishapInALookup, lost_or_doubled(CmKind::sidr_req, CmKind::sidr_rep), name_mishap);

using CmLoss = TwoHostsTest;

TEST_F(CmLoss, AReqIsSentSixteenTimesAndThenGivenUp) {
  lose(CmKind::req);
  Ends ends = make_ends();
  dial(ends);
  EXPECT_THAT([&] { ends.client->wait(); },
              fails_with("no answer from the connection manager at 192.0.2.1; check that an RDMA stack is running"));
  EXPECT_NEAR(to_seconds(lan.now()), 16 * 0.268, 0.02);
  EXPECT_EQ(std::ranges::count(take_kinds(), CmKind::req), 16);
  EXPECT_EQ(ends.client_qp.state(), QpState::init);
}

TEST_F(CmLoss, TheFirstDataPacketStandsInForALostRtu) {
  lose(CmKind::rtu);
  Ends ends = make_ends();
  dial(ends);
  answer(ends);
  ends.client->wait();
  lan.run_for(1ms);
  EXPECT_EQ(ends.server->state(), ConnectionState::connecting);
  EXPECT_TRUE(carries_data(ends));
  EXPECT_THAT(server.events(), ElementsAre(Event{EventKind::communication_established, ends.server_qp.number()}));
  lan.run_for(10s);
  EXPECT_EQ(ends.server->state(), ConnectionState::established);
  EXPECT_THAT(take_kinds(), ElementsAre(CmKind::req, CmKind::rep, CmKind::rtu));
}

TEST_F(CmLoss, WithNeitherRtuNorDataBothEndsClose) {
  lose(CmKind::rtu);
  Ends ends = make_ends();
  dial(ends);
  answer(ends);
  EXPECT_THAT([&] { ends.server->wait(); }, fails_with("no answer from the connection manager at 192.0.2.2"));
  EXPECT_TRUE(forgets_everything());
  EXPECT_THAT(ends.client->error(), HasSubstr("timed out"));
  EXPECT_EQ(ends.client_qp.state(), QpState::error);
  EXPECT_EQ(ends.server_qp.state(), QpState::error);
}

TEST_F(CmLoss, ADreqStandsWithoutTheRtu) {
  lose(CmKind::rtu);
  Ends ends = make_ends();
  dial(ends);
  answer(ends);
  ends.client->wait();
  ends.client->close();
  EXPECT_TRUE(forgets_everything());
  EXPECT_THAT(take_kinds(), ElementsAre(CmKind::req, CmKind::rep, CmKind::rtu, CmKind::dreq, CmKind::drep));
}

TEST_F(CmLoss, DisconnectingFromADeadPeerEnds) {
  const Ends ends = connect();
  lose(CmKind::dreq);
  ends.client->close();
  EXPECT_TRUE(lan.run_until([&] { return client.device.settled(); }, 5s));
  EXPECT_EQ(std::ranges::count(take_kinds(), CmKind::dreq), 16);
}

TEST_F(CmLoss, LateCopiesOfTheHandshakeDoNotDisturbTheConnection) {
  Ends ends = connect();
  for (const FrameBytes& frame : sent) lan.inject(frame);
  lan.run_for(10s);
  EXPECT_FALSE(listener->poll());
  EXPECT_TRUE(carries_data(ends));
}

TEST_F(CmLoss, APeerThatForgotItsConnectionEndsItAndGetsANewOne) {
  Ends old = connect();
  const std::uint32_t number = old.client_qp.number();
  lose(CmKind::dreq, 16);
  {
    const QueuePair forgotten = std::move(old.client_qp);
  }
  lan.run_for(10s);
  ASSERT_EQ(old.server->state(), ConnectionState::established);

  Ends fresh{client.make_qp({.number = number}), server.make_qp()};
  dial(fresh);
  EXPECT_THAT([&] { fresh.client->wait(); }, fails_with("reason 10"));
  lan.run_for(2 * Cm::time_wait);
  EXPECT_EQ(old.server->state(), ConnectionState::closed);
  EXPECT_EQ(old.server_qp.state(), QpState::error);
  join(fresh);
  EXPECT_TRUE(carries_data(fresh));
}

TEST_F(CmLoss, ThousandsOfConnectionsLeaveNothingBehind) {
  std::mt19937 random(1);
  bool client_is_dead = false;
  lan.fate = [&](FrameBytes&) { return client_is_dead || random() % 100 == 0 ? 0 : 1; };
  const std::size_t keys = server.device.key_count();
  for (int cycle = 0; cycle < (full_tests() ? 5000 : 1200); ++cycle) {
    {
      Ends ends = connect();
      const MemoryRegion region(server.domain, 64, Access::full);
      ends.client_qp.post_send({.opcode = Opcode::write, .local = client.put("data"), .remote = region.remote()});
      client.cq.wait();
      ASSERT_EQ(text_of(region.bytes()), "data");
      client_is_dead = cycle % 10 == 0;
    }
    if (client_is_dead) lan.run_for(5s);
    client_is_dead = false;
  }
  EXPECT_TRUE(forgets_everything());
  EXPECT_EQ(server.device.qp_count() + client.device.qp_count(), 0);
  EXPECT_EQ(server.device.key_count(), keys);
}

}  // namespace
}  // namespace uroce::test
