// XRC through the public API and the connection manager.
#include "two_hosts.hpp"

namespace uroce::test {
namespace {

struct XrcConnection : TwoHostsTest {
  XrcConnection() { listen_in(PortSpace::ib); }

  XrcDomain xrc{server.device};
  SharedReceiveQueue srq{server.domain, {xrc, server.cq}, 4};
  Ends ends{client.make_qp({.type = QpType::xrc_initiator}), QueuePair(xrc)};
};

TEST_F(XrcConnection, NamesItsQpsAsLinuxDoesAndCarriesData) {
  join(ends);
  const std::vector<CmMessage> messages = take_messages();
  ASSERT_EQ(messages.size(), 3);
  const auto req = wire::encode_cm(messages[0]);
  EXPECT_EQ(req[24 + 43] >> 1 & 3, 3);
  EXPECT_EQ(req[24 + 51] & 7, 1);
  EXPECT_EQ(messages[0].responder_resources, 0);
  EXPECT_EQ(load_be24(&wire::encode_cm(messages[1])[24 + 16]), ends.server_qp.number());
  EXPECT_EQ(messages[1].qp, 0);
  EXPECT_EQ(messages[1].srq, 1);
  EXPECT_EQ(ends.client_qp.attributes().max_rd_atomic, 16);

  srq.post({7, server.memory.whole()});
  ends.client_qp.post_send({.local = client.put("hello"), .remote_srq = srq.number()});
  ends.client_qp.post_send({.opcode = Opcode::read,
                            .local = client.memory.slice(100, 5),
                            .remote = server.memory.remote(),
                            .remote_srq = srq.number()});
  EXPECT_EQ(server.cq.wait().id, 7);
  client.cq.wait();
  client.cq.wait();
  EXPECT_EQ(text_of(client.memory.bytes().subspan(100)), "hello");
  ends.client->close();
  EXPECT_TRUE(forgets_everything());
  EXPECT_EQ(ends.server->state(), ConnectionState::closed);
}

TEST_F(XrcConnection, ARequestForADestroyedSrqFailsAtBothEnds) {
  join(ends);
  const std::uint32_t gone = SharedReceiveQueue(server.domain, {xrc, server.cq}, 4).number();
  EXPECT_NE(gone, srq.number());
  ends.client_qp.post_send({.remote_srq = gone});
  EXPECT_THAT([&] { client.cq.wait(); }, fails_with("REM_INV_REQ_ERR"));
  EXPECT_EQ(ends.server_qp.state(), QpState::error);
}

TEST_F(XrcConnection, SaysWhatIsMisused) {
  EXPECT_THAT([&] { server.make_qp({.type = QpType::xrc_target}); }, is_misuse("made in an XRC domain"));
  EXPECT_THAT([&] { server.make_qp({.srq = &srq}); }, is_misuse("use a plain SRQ"));
  EXPECT_THAT([&] { SharedReceiveQueue(server.domain, 4).number(); }, is_misuse("has a number"));
  EXPECT_THAT([&] { SharedReceiveQueue(server.domain, {xrc, client.cq}, 4); }, is_misuse("one device"));
  EXPECT_THAT([&] { Connection(ends.server_qp, ip("192.0.2.2"), port); }, is_misuse("connect from the initiator"));
  dial(ends);
  QueuePair initiator = server.make_qp({.type = QpType::xrc_initiator});
  EXPECT_THAT([&] { listener->next(10s).accept(initiator); }, is_misuse("XrcDomain"));
}

}  // namespace
}  // namespace uroce::test
