#include "story.hpp"

namespace uroce::test {
namespace {

constexpr std::uint8_t uc(std::uint8_t operation) { return wire::opcode_in(wire::Service::uc, operation); }
constexpr std::uint8_t ud(std::uint8_t operation) { return wire::opcode_in(wire::Service::ud, operation); }

class Uc : public Story {
 protected:
  Uc() : Story(QpType::uc) {}
};

TEST_F(Uc, CompletesOnceSentAndNeverAsksForAnAck) {
  post(Opcode::send, mtu + 1);
  post(Opcode::write_with_immediate);
  const std::vector<Seen> frames = sent();
  EXPECT_THAT(frames,
              ElementsAre(Is(uc(op::send_first), 0), Is(uc(op::send_last), 1), Is(uc(op::write_only_immediate), 2)));
  for (const Seen& frame : frames) EXPECT_FALSE(frame.ack_request);
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
  EXPECT_EQ(node->engine.poll(now), never);
}

TEST_F(Uc, ASendsTimestampIsWhenItLeft) {
  node->cq->record_timestamps();
  post(Opcode::send);
  node->engine.transmit(now + 5us);
  ASSERT_FALSE(node->cq->empty());
  EXPECT_EQ(node->cq->oldest_timestamp(), now + 5us);
}

TEST_F(Uc, HasNoOperationThatNeedsAnAnswer) {
  for (const Opcode opcode : {Opcode::read, Opcode::fetch_add, Opcode::compare_swap, Opcode::atomic_write,
                              Opcode::flush, Opcode::send_with_invalidate}) {
    start();
    post(Opcode::send);
    post({.opcode = opcode, .local = region->sge(0, 8), .signaled = false});
    post(Opcode::send);
    EXPECT_THAT(sent_psns(), ElementsAre(0));
    EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2, Status::local_qp_operation_error),
                                           Completes(3, Status::flushed)));
    EXPECT_EQ(qp->state(), QpState::sqe);
  }
}

TEST_F(Uc, LosesOnlyTheMessageWithTheGap) {
  post_receives(3);
  for (const std::uint32_t psn : {0, 3, 6}) {
    receive(aimed(op::write_first, psn, here(), 3 * mtu, mtu));
    if (psn != 3) receive(packet(op::write_middle, psn + 1, mtu));
    Incoming last = packet(op::write_last_immediate, psn + 2, mtu);
    last.immediate = psn;
    receive(last);
  }
  const std::vector<Completion> done = completions();
  ASSERT_THAT(done, ElementsAre(Completes(1), Completes(2)));
  EXPECT_EQ(done[1].immediate, 6U);
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_THAT(drops(), ElementsAre(Drop::psn_gap));
  EXPECT_EQ(counters().out_of_sequence, 1U);
}

TEST_F(Uc, ReusesTheReceiveOfABrokenMessage) {
  post_receives(2);
  receive_burst({packet(op::send_first, 0, mtu), send_only(900, 5)});
  const std::vector<Completion> done = completions();
  ASSERT_THAT(done, ElementsAre(Completes(1)));
  EXPECT_EQ(done[0].byte_length, 5U);
  EXPECT_EQ(region->read(0, 5), pattern(5, 900));
}

TEST_F(Uc, DoesNotMendAMessageFromReorderedPackets) {
  post_receives(1);
  receive_burst({packet(op::send_first, 0, mtu), packet(op::send_last, 2, 8), packet(op::send_middle, 1, mtu),
                 packet(op::send_last, 2, 8)});
  EXPECT_THAT(completions(), IsEmpty());
}

TEST_F(Uc, DropsWhatRcWouldNakAndCarriesOn) {
  receive_burst({send_only(0), write_only(1, {1, 1}), packet(op::write_last, 2, 8)});
  EXPECT_THAT(drops(), ElementsAre(Drop::opcode_order, Drop::no_receive, Drop::bad_rkey));
  EXPECT_TRUE(region->untouched());
  receive(write_only(3, here()));
  EXPECT_EQ(region->read(0, 8), pattern(8, 3));
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_THAT(events(), IsEmpty());
}

TEST_F(Uc, FailsOnAReceiveThatIsTooSmall) {
  post_receives(2, 4);
  receive(send_only(0));
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_length_error), Completes(2, Status::flushed)));
}

TEST_F(Uc, ASendErrorStopsOnlyTheSendQueue) {
  post_receives(1);
  post({.local = Sge{0, 8, 1}});
  post(Opcode::send);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_protection_error), Completes(2, Status::flushed)));
  EXPECT_EQ(qp->state(), QpState::sqe);
  receive(send_only(0));
  post(Opcode::send);
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(3, Status::flushed)));
  move_to(QpState::rts);
  post(Opcode::send);
  EXPECT_THAT(sent(), ElementsAre(Is(uc(op::send_only), 0)));
}

TEST_F(Uc, DrainsAMessageInProgress) {
  post(Opcode::write, 40 * mtu);
  post(Opcode::send);
  node->engine.poll(now);
  move_to(QpState::sqd);
  EXPECT_THAT(sent(), SizeIs(40));
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::send_queue_drained, own_qp}));
}

class Ud : public Story {
 protected:
  Ud() : Story(QpType::ud) {}

  void send_to(const Path& path, std::uint32_t qkey = 5, std::uint32_t size = 8) {
    const AddressHandle address(path);
    post({.local = region->sge(0, size), .target = {&address, 0x33, qkey}});
  }

  void receive_for_group(const IpAddress& group) {
    Path path = reversed(attributes.path);
    path.destination = group;
    path.destination_mac = group.multicast_mac();
    receive_frame(wire::make_frame(
        path, {.opcode = ud(op::send_only), .dest_qp = wire::multicast_qp, .qkey = usual_qkey}, pattern(8)));
  }
};

TEST_F(Ud, SendsEachMessageWhereItsHandleSays) {
  send_to(ipv4_path());
  send_to(ipv6_path(), 0x80000000);
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, ElementsAre(Is(ud(op::send_only), 0), Is(ud(op::send_only), 1)));
  EXPECT_EQ(frames[0].dest_qp, 0x33U);
  EXPECT_EQ(frames[0].source_qp, own_qp);
  EXPECT_EQ(frames[0].qkey, 5U);
  EXPECT_FALSE(frames[0].ack_request);
  EXPECT_EQ(frames[1].path.destination, ipv6_path().destination);
  EXPECT_EQ(frames[1].qkey, usual_qkey);  // bit 31 asks for the QP's own
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
}

TEST_F(Ud, NeedsATargetAndOnlySends) {
  Path elsewhere = ipv4_path();
  elsewhere.link = 1;
  const AddressHandle address(elsewhere);
  EXPECT_EQ(node->engine.post(*qp, {}), PostResult::bad_target);
  EXPECT_EQ(node->engine.post(*qp, {.target = {&address, 2}}), PostResult::bad_target);
  for (const Opcode opcode : {Opcode::write, Opcode::read, Opcode::fetch_add, Opcode::local_invalidate}) {
    start();
    post(opcode);
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_qp_operation_error)));
    EXPECT_THAT(sent(), IsEmpty());
  }
}

TEST_F(Ud, UsesTheLow24BitsOfTheTargetsNumber) {
  const AddressHandle address(ipv4_path());
  post({.target = {&address, 0xDEADBEEF}});
  EXPECT_EQ(sent().at(0).dest_qp, 0xADBEEFU);
}

TEST_F(Ud, AMessageMustFitOnePacket) {
  link.ethernet_mtu = 1500;
  start();
  send_to(ipv4_path(), 5, 1024);
  send_to(ipv4_path(), 5, 1025);
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2, Status::local_length_error)));
  EXPECT_THAT(sent(), SizeIs(1));
}

TEST_F(Ud, AMessageMustFitTheLinkThatItLeavesOn) {
  ScriptedLink narrow;
  narrow.ethernet_mtu = 1500;
  Path path = ipv4_path();
  path.link = node->engine.add_link(narrow, {{{path.source}}});
  send_to(path, 5, 1024);
  send_to(path, 5, 1025);
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2, Status::local_length_error)));
  EXPECT_THAT(narrow.sent, SizeIs(1));
}

TEST_F(Ud, MovesBetweenLinksWithoutWaitingForAnotherWakeUp) {
  ScriptedLink second;
  Path path = ipv4_path();
  path.link = node->engine.add_link(second, {{{path.source}}});
  send_to(path);
  send_to(ipv4_path());
  EXPECT_THAT(sent_psns(), ElementsAre(1));
  EXPECT_THAT(second.sent, SizeIs(1));
}

TEST_F(Ud, AReceiveStartsWithTheNetworkHeader) {
  for (const Path& path : {ipv4_path(), ipv6_path(), ipv6_path(RoceVersion::v1)}) {
    attributes.path = path;
    start();
    post_receives(1);
    const ByteVector frame = frame_of(send_only(12345));
    receive_frame(frame);
    const Completion done = completions().at(0);
    EXPECT_EQ(done.byte_length, 48U);
    EXPECT_EQ(done.source_qp, peer_qp);
    EXPECT_EQ(done.source_mac, path.destination_mac);
    EXPECT_EQ(done.version, path.version);
    const std::size_t size = path.source.is_v4() ? 20 : 40;
    EXPECT_EQ(region->read(40 - size, size), ByteVector(&frame[14], &frame[14 + size]));
    EXPECT_EQ(region->read(40, 8), pattern(8, 12345));
    EXPECT_THAT(sent(), IsEmpty());
  }
}

TEST_F(Ud, DropsAWrongQkeyOrAMessageWithNoReceive) {
  receive(send_only(0));
  post_receives(1);
  Incoming foreign = send_only(0);
  foreign.qkey = 7;
  receive(foreign);
  EXPECT_THAT(drops(), ElementsAre(Drop::wrong_qkey, Drop::no_receive));
  EXPECT_THAT(completions(), IsEmpty());
}

TEST_F(Ud, AMessageThatIsTooLongForTheReceiveIsDroppedAndLeavesItPosted) {
  post_receives(2, 48);
  receive(send_only(0, 9));
  EXPECT_TRUE(region->untouched());
  EXPECT_THAT(drops(), ElementsAre(Drop::receive_too_small));
  receive(send_only(0, 8));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
}

TEST_F(Ud, EveryMemberOfAGroupGetsOneCopy) {
  for (const auto& [path, name] : {std::pair{ipv4_path(), "239.1.2.3"}, {ipv6_path(), "ff0e::1:3"}}) {
    attributes.path = path;
    start();
    const IpAddress group = IpAddress::parse(name);
    Qp& other = add_qp(0x12);
    post_receives(3);
    other.post(ReceiveRequest{9, region->sge(20000, 100)});
    for (Qp* member : {qp, qp, &other}) node->engine.attach(*member, group);
    EXPECT_EQ(link.groups.back(), group.multicast_mac());
    receive_for_group(group);
    EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(9)));

    node->engine.destroy_qp(other);
    receive_for_group(group);
    EXPECT_THAT(completions(), ElementsAre(Completes(2)));
    node->engine.detach(*qp, group);
    receive_for_group(group);
    EXPECT_THAT(drops(), ElementsAre(Drop::not_a_member));
  }
}

TEST_F(Ud, RefusesAMembershipThatMakesNoSense) {
  const IpAddress group = IpAddress::parse("239.1.2.3");
  engine::Engine& engine = node->engine;
  EXPECT_THAT(refusal_of([&] { engine.attach(*qp, ipv4_path().source); }), HasSubstr("not a multicast address"));
  EXPECT_THAT(refusal_of([&] { engine.attach(node->create_qp(2), group); }), HasSubstr("only a UD QP"));
  EXPECT_THAT(refusal_of([&] { engine.detach(*qp, group); }), HasSubstr("not attached to 239.1.2.3"));
}

}  // namespace
}  // namespace uroce::test
