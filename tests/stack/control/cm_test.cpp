// The connection manager on a network that loses nothing.
#include "two_hosts.hpp"

namespace uroce::test {
namespace {

using Connecting = TwoHostsTest;

PrivateData letters(std::size_t count, char letter) { return bytes_of(std::string(count, letter)); }

TEST_F(Connecting, TakesThreeMessagesAndLeavesBothQpsReadyToSend) {
  Ends ends = connect();
  const auto messages = take_messages();
  ASSERT_EQ(messages.size(), 3);
  EXPECT_THAT((std::array{messages[0].kind, messages[1].kind, messages[2].kind}),
              ElementsAre(CmKind::req, CmKind::rep, CmKind::rtu));
  EXPECT_EQ(messages[1].transaction, messages[0].transaction);
  EXPECT_EQ(messages[2].transaction, messages[0].transaction);
  // A message's PSN is the one that its receiver sends first.
  EXPECT_EQ(ends.server_qp.attributes().send_psn, Psn(messages[0].psn));
  EXPECT_EQ(ends.client_qp.attributes().send_psn, Psn(messages[1].psn));
  EXPECT_TRUE(carries_data(ends));
}

TEST_F(Connecting, GivesEachEndWhatTheOtherCanServe) {
  Ends ends = make_ends();
  dial(ends, {.timeout = 12, .retry_count = 3, .responder_resources = 2, .initiator_depth = 9, .rnr_retry = 1});
  answer(ends, {.responder_resources = 4, .initiator_depth = 8, .rnr_retry = 5});
  ends.server->wait();
  const auto terms = [](const QueuePair& qp) {
    const QpAttributes& set = qp.attributes();
    return std::array<int, 5>{set.max_rd_atomic, set.max_dest_rd_atomic, set.rnr_retry, set.timeout, set.retry_count};
  };
  EXPECT_THAT(terms(ends.client_qp), ElementsAre(4, 2, 5, 12, 3));
  EXPECT_THAT(terms(ends.server_qp), ElementsAre(2, 4, 1, 12, 3));
}

TEST_F(Connecting, AllowsForAPeerThatRoundsTheAgreedDepthsEitherWay) {
  const Ends ends = connect({.responder_resources = 12, .initiator_depth = 12});
  for (const QueuePair* qp : {&ends.client_qp, &ends.server_qp}) {
    EXPECT_EQ(qp->attributes().max_rd_atomic, 8);
    EXPECT_EQ(qp->attributes().max_dest_rd_atomic, 16);
  }
}

TEST_F(Connecting, UsesSelectiveRecoveryOnlyIfOneEndAsksAndTheOtherAgrees) {
  const auto outcome = [&](Recovery asked, bool accepted) {
    Ends ends = make_ends();
    dial(ends, {.recovery = asked});
    answer(ends, {.accepts_selective = accepted});
    ends.server->wait();
    EXPECT_TRUE(carries_data(ends));
    EXPECT_EQ(ends.client_qp.attributes().recovery, ends.server_qp.attributes().recovery);
    return ends.client_qp.attributes().recovery;
  };
  EXPECT_EQ(outcome(Recovery::go_back_n, true), Recovery::go_back_n);
  for (const CmMessage& message : take_messages()) EXPECT_EQ(message.qkey, 0U);
  EXPECT_EQ(outcome(Recovery::selective, false), Recovery::go_back_n);
  EXPECT_EQ(outcome(Recovery::selective, true), Recovery::selective);
}

TEST_F(Connecting, CarriesTheMostPrivateDataBothWays) {
  Ends ends = make_ends();
  dial(ends, {.private_data = letters(56, 'q')});
  ConnectionRequest request = listener->next(1s);
  EXPECT_EQ(request.peer(), ip("192.0.2.2"));
  EXPECT_EQ(text_of(request.private_data()), std::string(56, 'q'));
  const Connection accepted = std::move(request).accept(ends.server_qp, {.private_data = letters(196, 'p')});
  ends.client->wait();
  EXPECT_EQ(text_of(ends.client->private_data()), std::string(196, 'p'));
}

TEST_F(Connecting, RefusesOneByteMoreOfPrivateDataAndCanGoOn) {
  Ends ends = make_ends();
  EXPECT_THAT([&] { dial(ends, {.private_data = letters(57, 'x')}); }, is_misuse("is 57, but must be from 0 to 56"));
  dial(ends);
  ConnectionRequest request = listener->next(1s);
  const auto accept = [&](std::size_t size) {
    return std::move(request).accept(ends.server_qp, {.private_data = letters(size, 'x')});
  };
  EXPECT_THAT([&] { accept(197); }, is_misuse("to 196"));
  EXPECT_THAT([&] { std::move(request).reject(letters(149, 'x')); }, is_misuse("to 148"));
  EXPECT_THAT([] { letters(225, 'x'); }, is_misuse("225 bytes of private data"));
  accept(0).wait();
}

TEST_F(Connecting, ARejectionCarriesItsReasonAndPrivateData) {
  Ends ends = make_ends();
  dial(ends);
  listener->next(1s).reject(letters(148, 'n'));
  EXPECT_THAT([&] { ends.client->wait(); },
              fails_with("192.0.2.1 refused the connection to port 7174: refused by the application (reason 28)"));
  EXPECT_EQ(ends.client->reject_reason(), 28);
  EXPECT_EQ(text_of(ends.client->private_data()), std::string(148, 'n'));
  EXPECT_TRUE(forgets_everything());
}

TEST_F(Connecting, ARejectedQpCanTryAgainAtOnce) {
  Ends ends = make_ends();
  dial(ends);
  listener->next(1s).reject();
  EXPECT_THAT([&] { ends.client->wait(); }, fails_with("reason 28"));
  join(ends);
  EXPECT_TRUE(carries_data(ends));
}

TEST_F(Connecting, ToAPortWithNoListenerIsRefused) {
  listener.reset();
  Ends ends = make_ends();
  dial(ends);
  EXPECT_THAT([&] { ends.client->wait(); }, fails_with("nothing listens on that port (reason 8); start the server"));
  EXPECT_EQ(server.connection_count(), 0);
}

TEST_F(Connecting, UcAndUdAreToldWhichPortSpaceTheyNeed) {
  Ends uc = make_ends(QpType::uc);
  dial(uc);
  EXPECT_THAT([&] { uc.client->wait(); }, fails_with("a UC QP needs a listener in PortSpace::ib"));
  Ends ud = make_ends(QpType::ud);
  dial(ud);
  EXPECT_THAT([&] { ud.client->wait(); }, fails_with("a UD QP needs a listener in PortSpace::udp"));
}

TEST_F(Connecting, APortHasOneListenerInEachSpace) {
  EXPECT_THAT([&] { Listener(server.device, port).wait(); }, fails_with("port 7174 already has a listener"));
  Listener(server.device, port, {.space = PortSpace::udp}).wait();
  const Listener anywhere(server.device, 0);
  anywhere.wait();
  EXPECT_GE(anywhere.port(), 32768);
  Ends ends = connect();  // the one that failed has not closed the first
  EXPECT_TRUE(carries_data(ends));
}

TEST(PathMtu, SettlesOnTheSmallerLink) {
  for (const auto [of_server, of_client, settled] :
       {std::array{1500U, 4200U, 1024U}, {4200U, 1500U, 1024U}, {400U, 9000U, 256U}, {9000U, 4192U, 4096U}}) {
    TwoHosts hosts({.mtu = of_server}, {.mtu = of_client});
    Ends ends = hosts.connect();
    EXPECT_EQ(ends.client_qp.attributes().path_mtu, settled);
    EXPECT_EQ(ends.server_qp.attributes().path_mtu, settled);
    EXPECT_LE(hosts.take_kinds().size(), 5);  // the REJ names the size that fits
    EXPECT_TRUE(hosts.carries_data(ends));
  }
}

TEST(PathMtu, MayBeChosenUpToWhatTheLinkCarries) {
  const TwoHosts hosts({}, {});
  EXPECT_EQ(hosts.connect({.path_mtu = 512}).server_qp.attributes().path_mtu, 512);
  EXPECT_THAT([&] { hosts.connect({.path_mtu = 4096}); },
              is_misuse("needs a link MTU of 4192, but the link's is 1500"));
  EXPECT_THAT([&] { hosts.connect({.path_mtu = 1000}); }, is_misuse("1000 is not a path MTU"));
}

TEST_F(Connecting, ASlowApplicationIsCoveredByMras) {
  Ends ends = make_ends();
  dial(ends);
  lan.run_for(50s);
  EXPECT_THAT(take_kinds(), testing::Contains(CmKind::mra));
  answer(ends);
  ends.server->wait();
  EXPECT_FALSE(listener->poll());  // the repeats made no further requests
  EXPECT_TRUE(carries_data(ends));
}

TEST_F(Connecting, AnApplicationThatNeverAnswersIsGivenUpAfterAMinute) {
  Ends ends = make_ends();
  dial(ends);
  ConnectionRequest request = listener->next(1s);
  EXPECT_THAT([&] { ends.client->wait(); }, fails_with("timed out (reason 4)"));
  EXPECT_NEAR(to_seconds(lan.now()), 60, 0.5);
  EXPECT_THAT([&] { std::move(request).accept(ends.server_qp).wait(); }, fails_with("reject each within 60 s"));
  EXPECT_EQ(ends.server_qp.state(), QpState::init);
}

TEST_F(Connecting, ARequestBeyondTheBacklogGetsInOnceThereIsRoom) {
  listen_in(PortSpace::tcp, 1);
  Ends first = make_ends();
  Ends second = make_ends();
  dial(first);
  dial(second);
  ConnectionRequest request = listener->next(1s);
  EXPECT_THAT([&] { listener->next(1s); }, fails_with("nobody connected to port 7174 within 1 s"));
  std::move(request).reject();
  answer(second);
  second.server->wait();
  EXPECT_TRUE(carries_data(second));
}

using Disconnecting = TwoHostsTest;

TEST_F(Disconnecting, FlushesBothEndsAndIsNoError) {
  Ends ends = connect();
  ends.client_qp.post_receive({.id = 1});
  ends.server_qp.post_receive({.id = 2});
  sent.clear();
  ends.server->close();
  EXPECT_FALSE(server.device.settled());
  EXPECT_THAT([&] { server.cq.wait(); }, fails_with("WR_FLUSH_ERR"));
  EXPECT_THAT([&] { client.cq.wait(); }, fails_with("WR_FLUSH_ERR"));
  EXPECT_TRUE(forgets_everything());
  EXPECT_THAT(take_kinds(), ElementsAre(CmKind::dreq, CmKind::drep));
  EXPECT_EQ(ends.client->state(), ConnectionState::closed);
  EXPECT_EQ(ends.server->state(), ConnectionState::closed);
  EXPECT_EQ(ends.client->error() + ends.server->error(), "");
}

TEST_F(Disconnecting, AtBothEndsAtOnceNeedsNoRetry) {
  const Ends ends = connect();
  sent.clear();
  ends.client->close();
  ends.server->close();
  EXPECT_TRUE(forgets_everything());
  EXPECT_THAT(take_kinds(), ElementsAre(CmKind::dreq, CmKind::dreq, CmKind::drep, CmKind::drep));
}

TEST_F(Disconnecting, RightAfterAMessageStillAcknowledgesIt) {
  Ends ends = connect();
  ends.server_qp.post_receive({});
  server.node.step = [&](Time) {
    if (Completion completion; server.cq.poll({&completion, 1}) == 1) ends.server->close();
    return never;
  };
  ends.client_qp.post_send({.id = 5});
  EXPECT_EQ(client.cq.wait().id, 5);
}

TEST_F(Disconnecting, KeepsTheQpNumberInTimeWait) {
  connect();
  const std::uint32_t number = take_messages().front().qp;
  lan.run_for(1ms);
  Ends again{client.make_qp({.number = number}), server.make_qp()};
  dial(again);
  EXPECT_THAT([&] { again.client->wait(); }, fails_with("earlier connection (reason 10); try again"));
  lan.run_for(Cm::time_wait);
  join(again);
  EXPECT_TRUE(carries_data(again));
}

using Sidr = TwoHostsTest;

TEST_F(Sidr, FindsAUdQpAndCarriesTheMostPrivateData) {
  listen_in(PortSpace::udp);
  Ends ends = make_ends(QpType::ud);
  EXPECT_THAT([&] { dial(ends, {.private_data = letters(181, 'q')}); }, is_misuse("to 180"));
  dial(ends, {.private_data = letters(180, 'q')});
  EXPECT_THAT([&] { ends.client->target(); }, is_misuse("established UD connection"));
  answer(ends, {.private_data = letters(136, 'p')});
  ends.client->wait();
  EXPECT_THAT(take_kinds(), ElementsAre(CmKind::sidr_req, CmKind::sidr_rep));
  EXPECT_EQ(text_of(ends.server->private_data()), std::string(180, 'q'));
  EXPECT_EQ(text_of(ends.client->private_data()), std::string(136, 'p'));

  ends.server_qp.post_receive({.local = server.memory.whole()});
  ends.client_qp.post_send({.local = client.put("hello"), .target = ends.client->target()});
  EXPECT_EQ(server.cq.wait().source_qp, ends.client_qp.number());
  ends.client->close();
  EXPECT_TRUE(forgets_everything());
  EXPECT_EQ(ends.client_qp.state(), QpState::rts);
}

TEST_F(Sidr, CanBeRejected) {
  listen_in(PortSpace::udp);
  Ends ends = make_ends(QpType::ud);
  dial(ends);
  listener->next(1s).reject(bytes_of("busy"));
  EXPECT_THAT([&] { ends.client->wait(); }, fails_with("refused by the application"));
  EXPECT_EQ(text_of(ends.client->private_data()), "busy");
}

}  // namespace
}  // namespace uroce::test
