#include "story.hpp"

namespace uroce::test {
namespace {

using Responder = Story;

TEST_F(Responder, PlacesASendAndAcknowledgesIt) {
  post_receives(1);
  receive(send_only(0, 5));
  const std::vector<Seen> answers = sent();
  ASSERT_THAT(answers, ElementsAre(IsAck(0, 1)));
  EXPECT_EQ(answers[0].dest_qp, peer_qp);
  const Completion done = completions().at(0);
  EXPECT_THAT(done, Completes(1));
  EXPECT_EQ(done.opcode, Opcode::receive);
  EXPECT_EQ(done.byte_length, 5U);
  EXPECT_EQ(done.qp, own_qp);
  EXPECT_FALSE(done.has_immediate);
  EXPECT_EQ(region->read(0, 5), pattern(5, 0));
  EXPECT_EQ(region->bytes()[5], region->bytes()[100]);  // the pad is not data
}

TEST_F(Responder, ScattersAMessageAcrossPacketsAndElements) {
  const std::array sges{region->sge(5000, 1000), region->sge(0, 0), region->sge(3000, 30), region->sge(0, 2000)};
  qp->post(ReceiveRequest{1, std::span<const Sge>(sges)});
  Incoming last = packet(op::send_last_immediate, 1, 10);
  last.immediate = 0x01020304;
  receive(packet(op::send_first, 0, mtu));
  EXPECT_THAT(completions(), IsEmpty());
  receive(last);

  ByteVector message = pattern(mtu, 0);
  std::ranges::copy(last.payload, std::back_inserter(message));
  EXPECT_EQ(region->read(5000, 1000), ByteVector(message.begin(), message.begin() + 1000));
  EXPECT_EQ(region->read(3000, 30), ByteVector(&message[1000], &message[1030]));
  EXPECT_EQ(region->read(0, 4), ByteVector(message.begin() + 1030, message.end()));
  const Completion done = completions().at(0);
  EXPECT_EQ(done.byte_length, mtu + 10);
  EXPECT_TRUE(done.has_immediate);
  EXPECT_EQ(done.immediate, 0x01020304U);
}

TEST_F(Responder, PlacesAWriteWithoutAReceiveOrACompletion) {
  receive_burst({aimed(op::write_first, 0, here(1), 2 * mtu + 3, mtu), packet(op::write_middle, 1, mtu),
                 packet(op::write_last, 2, 3)});
  EXPECT_THAT(sent(), ElementsAre(IsAck(2, 1)));
  EXPECT_EQ(region->read(1 + mtu, mtu), pattern(mtu, 1));
  EXPECT_EQ(region->read(1 + 2 * mtu, 3), pattern(3, 2));
  EXPECT_THAT(completions(), IsEmpty());
  EXPECT_EQ(counters().rx_write_requests, 1U);
}

TEST_F(Responder, AWriteWithImmediateUsesAReceiveButNotItsMemory) {
  post_receives(1, 0);
  Incoming write = aimed(op::write_only_immediate, 0, here(9000), 7, 7);
  write.immediate = 99;
  receive(write);
  const Completion done = completions().at(0);
  EXPECT_EQ(done.opcode, Opcode::receive_write_immediate);
  EXPECT_EQ(done.byte_length, 7U);
  EXPECT_EQ(done.immediate, 99U);
  EXPECT_EQ(done.written.address, here(9000).address);
  EXPECT_EQ(region->read(9000, 7), write.payload);
}

TEST_F(Responder, AnswersAReadWithOnePsnPerResponse) {
  region->write(0, pattern(3000));
  receive_burst({read_request(0, here(), 2 * mtu + 1), read_request(3, here(5), 7)});
  const std::vector<Seen> answers = sent();
  ASSERT_THAT(answers, ElementsAre(Is(op::read_response_first, 0, region->read(0, mtu)),
                                   Is(op::read_response_middle, 1, region->read(mtu, mtu)),
                                   Is(op::read_response_last, 2, region->read(2 * mtu, 1)),
                                   Is(op::read_response_only, 3, region->read(5, 7))));
  EXPECT_EQ(answers[0].msn, 1U);  // a READ is counted before its first response
  EXPECT_EQ(answers[3].msn, 2U);
  EXPECT_EQ(counters().rx_read_requests, 2U);
}

TEST_F(Responder, SwapsOnlyWhenTheComparisonHolds) {
  region->set_word(8, 5);
  Incoming swap = aimed(op::compare_swap, 0, here(8), 0);
  swap.compare = 4;
  swap.operand = 77;
  receive(swap);
  EXPECT_EQ(region->word(8), 5U);
  swap.psn = Psn(1);
  swap.compare = 5;
  receive(swap);
  receive(fetch_add(2, here(8), -7));
  EXPECT_THAT(sent(), ElementsAre(IsAtomicAck(0, 5), IsAtomicAck(1, 5), IsAtomicAck(2, 77)));
  EXPECT_EQ(region->word(8), 70U);
  EXPECT_EQ(counters().rx_atomic_requests, 3U);
}

TEST_F(Responder, LeavesKeyAndAddressOfAnEmptyOperationUnchecked) {
  post_receives(1);
  receive_burst({write_only(0, {1, 2}, 0), read_request(1, {3, 4}, 0), send_only(2, 0)});
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 1, {}), IsAck(2, 3)));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));  // an empty SEND still uses a receive
  EXPECT_TRUE(region->untouched());
}

TEST_F(Responder, AcknowledgesABurstOnce) {
  receive_burst({write_only(0, here()), write_only(1, here()), write_only(2, here())});
  EXPECT_THAT(sent(), ElementsAre(IsAck(2, 3)));
}

TEST_F(Responder, AcknowledgesOnlyWhenAsked) {
  receive(aimed(op::write_first, 0, here(), 3 * mtu, mtu));
  EXPECT_THAT(sent(), IsEmpty());
  Incoming middle = packet(op::write_middle, 1, mtu);
  middle.ack_request = true;
  receive(middle);
  EXPECT_THAT(sent(), ElementsAre(IsAck(1, 0)));  // no message has finished yet
}

TEST_F(Responder, KeepsAnAckBehindEarlierReadData) {
  receive_burst({read_request(0, here(), 40 * mtu), write_only(40, here(60000))});
  const std::vector<Seen> answers = sent();
  ASSERT_THAT(answers, SizeIs(41));
  EXPECT_THAT(answers[39], Is(op::read_response_last, 39));
  EXPECT_THAT(answers[40], IsAck(40, 2));
}

TEST_F(Responder, AdvertisesItsReceivesRoundedDown) {
  post_receives(8);
  receive(send_only(0));
  EXPECT_EQ(sent().at(0).syndrome, Syndrome::ack(5));  // 7 are left, and code 5 means 6
  for (std::uint32_t psn = 1; psn < 8; ++psn) receive(send_only(psn));
  EXPECT_EQ(sent().back().syndrome, Syndrome::ack(0));
}

TEST_F(Responder, NaksAGapOnlyOnce) {
  receive(write_only(3, here()));
  EXPECT_THAT(sent(), ElementsAre(IsNak(0, Nak::sequence)));
  receive(write_only(4, here()));
  EXPECT_THAT(sent(), IsEmpty());  // a second NAK would restart the sender twice
  EXPECT_THAT(drops(), ElementsAre(Drop::psn_gap, Drop::psn_gap));
  EXPECT_EQ(counters().out_of_sequence, 1U);
  EXPECT_TRUE(region->untouched());

  receive(write_only(0, here()));
  receive(write_only(2, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1), IsNak(1, Nak::sequence)));
}

TEST_F(Responder, WithdrawsANakWhenTheLatePacketIsInTheSameBurst) {
  receive_burst({write_only(1, here()), write_only(0, here())});
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1)));
}

TEST_F(Responder, SplitsThePsnSpaceInHalf) {
  receive(write_only(0x800000, here()));
  receive(write_only(0x7FFFFF, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAck(0xFFFFFF, 0), IsNak(0, Nak::sequence)));
}

TEST_F(Responder, CountsThroughThePsnWrap) {
  attributes.receive_psn = Psn(0xFFFFFE);
  start();
  receive_burst({write_only(0xFFFFFE, here()), read_request(0xFFFFFF, here(), 2 * mtu), write_only(1, here())});
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_first, 0xFFFFFF), Is(op::read_response_last, 0), IsAck(1, 3)));
}

TEST_F(Responder, AsksForPatienceWithoutAReceive) {
  node->engine.modify_qp(*qp, {.min_rnr_timer = 24});
  receive(packet(op::send_first, 0, mtu));
  receive(packet(op::send_last, 1, 1));
  EXPECT_THAT(sent(), ElementsAre(IsRnrNak(0, 24)));  // and no sequence NAK for what followed
  EXPECT_THAT(drops(), ElementsAre(Drop::psn_gap, Drop::no_receive));
  EXPECT_EQ(counters().out_of_buffer, 1U);

  post_receives(1);
  receive_burst({packet(op::send_first, 0, mtu), packet(op::send_last, 1, 1)});
  EXPECT_THAT(sent(), ElementsAre(IsAck(1, 1)));
}

TEST_F(Responder, IsNotReadyAtTheLastPacketOfAWriteWithImmediate) {
  receive_burst({aimed(op::write_first, 0, here(), mtu + 4, mtu), packet(op::write_last_immediate, 1, 4)});
  EXPECT_THAT(sent(), ElementsAre(IsRnrNak(1, 1)));
  post_receives(1);
  receive(packet(op::write_last_immediate, 1, 4));
  EXPECT_THAT(sent(), ElementsAre(IsAck(1, 1)));
  EXPECT_EQ(completions().at(0).byte_length, mtu + 4);
  EXPECT_EQ(region->read(mtu, 4), pattern(4, 1));
}

TEST_F(Responder, AcknowledgesADuplicateWithoutExecutingIt) {
  post_receives(2);
  receive_burst({send_only(0), write_only(1, here(9000))});
  sent();
  region->set_word(9000, 1);
  receive(send_only(0));
  receive(write_only(1, here(9000)));
  EXPECT_THAT(sent(), ElementsAre(IsAck(1, 2), IsAck(1, 2)));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
  EXPECT_EQ(region->word(9000), 1U);
  EXPECT_THAT(drops(), ElementsAre(Drop::duplicate, Drop::duplicate));
  EXPECT_EQ(counters().duplicate_request, 2U);
}

TEST_F(Responder, ReadsMemoryAgainForADuplicateRead) {
  receive(read_request(0, here(), 4 * mtu));
  sent();
  region->write(0, pattern(4 * mtu));
  receive(read_request(2, here(2 * mtu), 2 * mtu));
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_first, 2, region->read(2 * mtu, mtu)),
                                  Is(op::read_response_last, 3, region->read(3 * mtu, mtu))));
  EXPECT_EQ(counters().retransmitted_packets, 2U);
  receive(write_only(4, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAck(4, 2)));  // the duplicate was not counted
}

TEST_F(Responder, ReturnsTheSavedValueForADuplicateAtomic) {
  region->set_word(0, 10);
  receive(fetch_add(0, here()));
  receive(fetch_add(1, here()));
  receive(fetch_add(0, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAtomicAck(0, 10), IsAtomicAck(1, 11), IsAtomicAck(0, 10)));
  EXPECT_EQ(region->word(0), 12U);
}

TEST_F(Responder, DropsADuplicateThatMatchesNoneItRemembers) {
  for (std::uint32_t psn = 0; psn < 5; ++psn) receive(read_request(psn, here()));
  sent();
  receive(read_request(0, here()));           // only four are kept
  receive(read_request(4, here(), 2 * mtu));  // longer than the original
  receive(fetch_add(3, here()));              // that was a READ
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_THAT(drops(), ElementsAre(Drop::duplicate, Drop::duplicate, Drop::duplicate));
  EXPECT_TRUE(region->untouched());
}

TEST_F(Responder, SurvivesALateCopyOfAReadWhoseKeyIsGone) {
  receive(read_request(0, here()));
  sent();
  region->deregister();
  receive(read_request(0, here()));
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_EQ(qp->state(), QpState::rts);
}

TEST_F(Responder, SurvivesLosingTheKeyOfARepeatThatIsWaitingToLeave) {
  receive(read_request(0, here()));
  sent();
  link.full = true;
  receive(read_request(0, here()));
  region->deregister();
  link.full = false;
  receive(write_only(1, here(), 0));
  EXPECT_THAT(sent(), ElementsAre(IsAck(1, 2)));
}

TEST_F(Responder, SendsItsOwnRequestsWhileAPeerKeepsReading) {
  receive(read_request(0, here(), 0));
  sent();
  link.arriving.push_back(frame_of(read_request(1, here(), 64 * mtu)));
  post(Opcode::write);
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, SizeIs(65));
  EXPECT_THAT(frames.back(), Is(op::read_response_last, 64));
}

}  // namespace
}  // namespace uroce::test
