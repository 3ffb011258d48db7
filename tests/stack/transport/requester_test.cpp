#include "story.hpp"

namespace uroce::test {
namespace {

using Requester = Story;

TEST_F(Requester, CutsAMessageAtThePathMtuAndFlagsOnlyItsLastPacket) {
  region->write(0, pattern(3 * mtu));
  post(
      {.opcode = Opcode::send_with_immediate, .local = region->sge(0, 2 * mtu + 1), .solicited = true, .immediate = 7});
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames,
              ElementsAre(Is(op::send_first, 0, region->read(0, mtu)), Is(op::send_middle, 1, region->read(mtu, mtu)),
                          Is(op::send_last_immediate, 2, region->read(2 * mtu, 1))));
  for (const Seen& frame : frames) {
    EXPECT_EQ(frame.dest_qp, peer_qp);
    EXPECT_EQ(frame.ack_request, frame.info().last);
    EXPECT_EQ(frame.solicited, frame.info().last);
  }
  EXPECT_EQ(frames[2].immediate, 7U);
}

TEST_F(Requester, AnnouncesAWritesWholeLengthInItsFirstPacket) {
  post({.opcode = Opcode::write, .local = region->sge(0, mtu + 1), .remote = far, .solicited = true});
  post(Opcode::write_with_immediate, mtu);
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, ElementsAre(Is(op::write_first, 0), Is(op::write_last, 1), Is(op::write_only_immediate, 2)));
  EXPECT_EQ(frames[0].address, far.address);
  EXPECT_EQ(frames[0].rkey, far.rkey);
  EXPECT_EQ(frames[0].length, mtu + 1);
  EXPECT_FALSE(frames[1].solicited);  // a plain WRITE has no completion to solicit
}

TEST_F(Requester, CompletesAMessageOnlyWhenAllOfItIsAcknowledged) {
  post(Opcode::send, 2 * mtu);
  receive(ack(0));
  EXPECT_THAT(completions(), IsEmpty());
  receive(ack(1));
  const Completion done = completions().at(0);
  EXPECT_THAT(done, Completes(1));
  EXPECT_EQ(done.byte_length, 2 * mtu);
  EXPECT_EQ(done.qp, own_qp);
}

TEST_F(Requester, OneAckCompletesAllBeforeItAndUnsignaledOnesInSilence) {
  post(Opcode::write);
  post({.opcode = Opcode::write, .signaled = false});
  post(Opcode::send);
  post(Opcode::send);
  receive(ack(2));
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(3)));
}

TEST_F(Requester, AsksForAcksInsideALongMessage) {
  post(Opcode::write, 40 * mtu);
  std::vector<std::uint32_t> asking;
  for (const Seen& frame : sent())
    if (frame.ack_request) asking.push_back(frame.psn.value());
  EXPECT_THAT(asking, ElementsAre(15, 31, 39));
}

TEST_F(Requester, GathersAcrossElementsAndPackets) {
  region->write(0, pattern(8000));
  const std::array sges{region->sge(4000, 1000), Sge{}, region->sge(0, 30)};
  post({.local = std::span<const Sge>(sges)});
  ByteVector first = region->read(4000, 1000);
  std::ranges::copy(region->read(0, 24), std::back_inserter(first));
  EXPECT_THAT(sent(), ElementsAre(Is(op::send_first, 0, first), Is(op::send_last, 1, region->read(24, 6))));
}

TEST_F(Requester, CopiesInlineDataWhenItIsPosted) {
  attributes.path_mtu = 256;
  start();
  ByteVector data = pattern(257);
  post({.inline_data = data});
  const ByteVector last{data.back()};
  std::ranges::fill(data, 0);
  wait(ack_timeout + 1us);
  const auto first_packet = Is(op::send_first, 0, pattern(256));
  EXPECT_THAT(sent(), ElementsAre(first_packet, Is(op::send_last, 1, last), first_packet, Is(op::send_last, 1, last)));
}

TEST_F(Requester, LeavesAPsnForEachReadResponse) {
  const std::array sges{region->sge(5000, mtu + 1), region->sge(0, mtu)};
  post({.opcode = Opcode::read, .local = std::span<const Sge>(sges), .remote = far});
  post(Opcode::read, 0);
  post(Opcode::send);
  EXPECT_THAT(sent(), ElementsAre(IsReadRequest(0, far.address, 2 * mtu + 1), IsReadRequest(3, far.address, 0),
                                  Is(op::send_only, 4)));
  receive_burst({packet(op::read_response_first, 0, mtu), packet(op::read_response_middle, 1, mtu),
                 packet(op::read_response_last, 2, 1), packet(op::read_response_only, 3)});
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
  EXPECT_EQ(region->read(5000, mtu), pattern(mtu, 0));
  EXPECT_EQ(region->read(mtu - 1, 1), pattern(1, 2));
}

TEST_F(Requester, SendsAtomicOperandsAndStoresTheOriginalInHostOrder) {
  post(Opcode::write);
  post({.opcode = Opcode::compare_swap, .local = region->sge(8, 8), .remote = far, .operand = 1, .compare = 2});
  const Seen request = sent().at(1);
  EXPECT_THAT(request, Is(op::compare_swap, 1));
  EXPECT_EQ(request.operand, 1U);
  EXPECT_EQ(request.compare, 2U);
  Incoming answer = packet(op::atomic_ack, 1);
  answer.operand = 0x0102030405060708;
  receive(answer);
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));  // it acknowledges the WRITE too
  EXPECT_EQ(region->word(8), 0x0102030405060708U);
}

TEST_F(Requester, KeepsToMaxRdAtomic) {
  attributes.max_rd_atomic = 2;
  start();
  post(Opcode::read);
  post(Opcode::fetch_add);
  post({.opcode = Opcode::atomic_write, .remote = far});
  post(Opcode::write);
  EXPECT_THAT(sent_psns(), ElementsAre(0, 1));
  receive(packet(op::read_response_only, 0, 8));
  EXPECT_THAT(sent_psns(), ElementsAre(2, 3));
}

TEST_F(Requester, HoldsAFencedRequestUntilEarlierReadsAreDone) {
  post(Opcode::write);
  post({.opcode = Opcode::send, .fenced = true});
  post(Opcode::read, 2 * mtu);
  post({.opcode = Opcode::send, .fenced = true});
  EXPECT_THAT(sent_psns(), ElementsAre(0, 1, 2));  // a fence does not wait for WRITEs
  receive(packet(op::read_response_first, 2, mtu));
  EXPECT_THAT(sent(), IsEmpty());
  receive(packet(op::read_response_last, 3, mtu));
  EXPECT_THAT(sent_psns(), ElementsAre(4));
}

TEST_F(Requester, CountsThroughThePsnWrap) {
  attributes.send_psn = Psn(0xFFFFFE);
  start();
  post(Opcode::write, 4 * mtu);
  EXPECT_THAT(sent_psns(), ElementsAre(0xFFFFFE, 0xFFFFFF, 0, 1));
  receive(nak(0xFFFFFF, Nak::sequence));
  EXPECT_THAT(sent_psns(), ElementsAre(0xFFFFFF, 0, 1));
  receive(ack(1));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
}

TEST_F(Requester, SpendsCreditsOnlyOnRequestsThatUseAReceive) {
  post(Opcode::send);
  receive(ack(0, 2));
  sent();
  for (const Opcode opcode : {Opcode::send, Opcode::write, Opcode::write_with_immediate, Opcode::write, Opcode::send})
    post(opcode);
  EXPECT_THAT(sent_psns(), ElementsAre(1, 2, 3, 4));
  receive(ack(1, 2));
  EXPECT_THAT(sent_psns(), ElementsAre(5));
}

TEST_F(Requester, ProbesWithOnePacketWhenItHasNoCredit) {
  post(Opcode::send);
  receive(ack(0, 0));
  sent();
  post(Opcode::send, 3 * mtu);
  const std::vector<Seen> probe = sent();
  ASSERT_THAT(probe, ElementsAre(Is(op::send_first, 1)));
  EXPECT_TRUE(probe[0].ack_request);
  receive(ack(1, 1));
  EXPECT_THAT(sent_psns(), ElementsAre(2, 3));
}

TEST_F(Requester, TakesNewCreditsFromARepeatedAck) {
  post(Opcode::send);
  receive(ack(0, 1));
  for (int i = 0; i < 3; ++i) post(Opcode::send);
  EXPECT_THAT(sent_psns(), ElementsAre(0, 1));
  receive(ack(0, 4));
  EXPECT_THAT(sent_psns(), ElementsAre(2, 3));
}

TEST_F(Requester, DropsAnswersToWhatIsNotOutstanding) {
  post(Opcode::send);
  post(Opcode::send);
  receive(ack(0));
  completions();
  receive_burst({ack(2), nak(0, Nak::remote_access), packet(op::read_response_only, 0, 8)});
  EXPECT_THAT(drops(), ElementsAre(Drop::stale_response, Drop::stale_response, Drop::stale_response));
  EXPECT_THAT(completions(), IsEmpty());
}

TEST_F(Requester, TurnsEachFatalNakIntoItsStatus) {
  for (const auto& [code, status] : {std::pair{Nak::invalid_request, Status::remote_invalid_request},
                                     {Nak::remote_access, Status::remote_access_error},
                                     {Nak::remote_operation, Status::remote_operation_error}}) {
    start();
    post(Opcode::write);
    post({.opcode = Opcode::write, .local = region->sge(0, 2 * mtu), .signaled = false});
    post({.opcode = Opcode::send, .signaled = false});
    receive(nak(2, code));
    EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2, status), Completes(3, Status::flushed)));
    EXPECT_EQ(qp->state(), QpState::error);
    EXPECT_EQ(counters().req_cqe_error, 2U);
  }
}

TEST_F(Requester, DropsANakThatIsNotDefinedForRc) {
  post(Opcode::send);
  receive(nak(0, static_cast<Nak>(4)));
  EXPECT_THAT(drops(), ElementsAre(Drop::bad_response));
  EXPECT_THAT(completions(), IsEmpty());
}

TEST_F(Requester, FailsOnAResponseThatDoesNotFit) {
  for (const auto& [opcode, response] : {std::pair{Opcode::write, packet(op::read_response_only, 0, 8)},
                                         {Opcode::read, packet(op::atomic_ack, 0)},
                                         {Opcode::read, packet(op::read_response_only, 0, 12)},
                                         {Opcode::read, packet(op::read_response_first, 0, 8)},
                                         {Opcode::fetch_add, packet(op::read_response_only, 0, 8)}}) {
    start();
    post(opcode);
    receive(response);
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::bad_response)));
    EXPECT_THAT(drops(), ElementsAre(Drop::bad_response));
    EXPECT_TRUE(region->untouched());
  }
}

TEST_F(Requester, NamesBothPathMtusWhenReadDataUsesAnother) {
  post(Opcode::read, 4 * mtu);
  receive(packet(op::read_response_first, 0, 256));
  EXPECT_THAT(last_drop(), HasSubstr("256 bytes of payload, but the QP's path MTU is 1024"));
}

TEST_F(Requester, ReportsABadLocalKeyAfterEarlierRequestsAndSendsNoneOfIt) {
  for (const Opcode opcode : {Opcode::send, Opcode::write}) {
    start();
    const std::array sges{region->sge(0, 2 * mtu), region->sge(region_bytes, 1)};
    post(Opcode::send);
    post({.opcode = opcode, .local = std::span<const Sge>(sges), .signaled = false});
    post(Opcode::send);
    EXPECT_THAT(sent_psns(), ElementsAre(0));
    EXPECT_THAT(completions(), IsEmpty());
    receive(ack(0));
    EXPECT_THAT(completions(),
                ElementsAre(Completes(1), Completes(2, Status::local_protection_error), Completes(3, Status::flushed)));
  }
}

TEST_F(Requester, ReadsOnlyIntoMemoryThatIsStillWritable) {
  post(Opcode::read);
  sent();
  region->deregister();
  receive(packet(op::read_response_only, 0, 8));
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_protection_error)));
  EXPECT_TRUE(region->untouched());

  region_access = Access::none;
  start();
  post(Opcode::fetch_add);
  sent();
  receive(packet(op::atomic_ack, 0));
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_protection_error)));
  EXPECT_TRUE(region->untouched());
}

TEST_F(Requester, ThePeersErrorWinsOverABadLocalKeyThatOnlyTheResponseNeeds) {
  for (const Opcode opcode : {Opcode::read, Opcode::fetch_add}) {
    start();
    post({.opcode = opcode, .local = region->sge(region_bytes, 8)});
    EXPECT_THAT(sent_psns(), ElementsAre(0));
    receive(nak(0, Nak::remote_access));
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::remote_access_error)));
  }
}

TEST_F(Requester, AnAtomicStores8BytesInItsOneElementWhateverItsLength) {
  for (const std::uint32_t length : {7, 9}) {
    start();
    const std::array sges{Sge{}, region->sge(region_bytes - 8, length), Sge{}};
    post({.opcode = Opcode::fetch_add, .local = std::span<const Sge>(sges)});
    sent();
    Incoming answer = packet(op::atomic_ack, 0);
    answer.operand = 0x0102030405060708;
    receive(answer);
    EXPECT_THAT(completions(), ElementsAre(Completes(1)));
    EXPECT_EQ(region->word(region_bytes - 8), answer.operand);
    EXPECT_TRUE(region->guards_intact());
  }
  for (const std::size_t count : {0, 2}) {
    start();
    const std::array halves{region->sge(0, 4), region->sge(4, 4)};
    post({.opcode = Opcode::compare_swap, .local = std::span<const Sge>(halves).first(count)});
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_length_error)));
    EXPECT_THAT(sent(), IsEmpty());
  }
}

TEST_F(Requester, AMaxRdAtomicOf0AllowsOneRead) {
  attributes.max_rd_atomic = 0;
  start();
  post(Opcode::read);
  post(Opcode::read);
  EXPECT_THAT(sent_psns(), ElementsAre(0));
}

}  // namespace
}  // namespace uroce::test
