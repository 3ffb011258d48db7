#include "story.hpp"

namespace uroce::test {
namespace {

class GoBackN : public Story {
 protected:
  /// Nothing leaves before `delay` has passed, and these PSNs leave then.
  void expect_after(Duration delay, const std::vector<std::uint32_t>& psns) {
    wait(delay - 1ns);
    EXPECT_THAT(sent(), IsEmpty());
    wait(65ns);  // one tick of the timer wheel
    EXPECT_EQ(sent_psns(), psns);
  }
};

TEST_F(GoBackN, GoesBackToTheMiddleOfAMessage) {
  region->write(0, pattern(3 * mtu));
  post(Opcode::send);
  post(Opcode::write, 3 * mtu);
  post(Opcode::send);
  sent();
  receive(nak(2, Nak::sequence));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));  // a NAK acknowledges all before it
  EXPECT_THAT(sent(), ElementsAre(Is(op::write_middle, 2, region->read(mtu, mtu)), Is(op::write_last, 3),
                                  Is(op::send_only, 4)));
  EXPECT_EQ(counters().packet_seq_err, 1U);
  EXPECT_EQ(counters().retransmitted_packets, 3U);
}

TEST_F(GoBackN, RetriesAsOftenAsItMayAndThenFails) {
  for (const std::uint8_t retries : {0, 2, 7}) {
    attributes.retry_count = retries;
    start();
    post(Opcode::send);
    post(Opcode::send);
    sent();
    for (int i = 0; i < retries; ++i) {
      wait(ack_timeout - 1us);
      EXPECT_THAT(sent(), IsEmpty());
      wait(1us + 64ns);
      EXPECT_THAT(sent_psns(), ElementsAre(0, 1));
    }
    wait(1s);
    EXPECT_THAT(sent(), IsEmpty());
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded), Completes(2, Status::flushed)));
    EXPECT_EQ(counters().local_ack_timeout_err, retries + 1U);
  }
}

TEST_F(GoBackN, NaksSpendRetriesAndProgressRefillsThem) {
  attributes.retry_count = 1;
  start();
  post(Opcode::write, 3 * mtu);
  for (const std::uint32_t psn : {0, 1, 2}) receive(nak(psn, Nak::sequence));
  EXPECT_THAT(completions(), IsEmpty());
  receive(nak(2, Nak::sequence));
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded)));
}

TEST_F(GoBackN, ProgressRestartsTheTimerAndNewRequestsDoNot) {
  post(Opcode::send);
  post(Opcode::send);
  wait(3ms);
  receive(ack(0));
  wait(1ms);
  post(Opcode::send);
  sent();
  expect_after(ack_timeout - 1ms, {1, 2});
  receive(ack(2));
  wait(1s);
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_EQ(node->engine.poll(now), never);
}

TEST_F(GoBackN, ATimeoutOfZeroWaitsForEver) {
  attributes.timeout = 0;
  start();
  post(Opcode::send);
  sent();
  EXPECT_EQ(node->engine.poll(now), never);
}

TEST_F(GoBackN, ALateAckCutsARetransmissionShort) {
  post(Opcode::write, 3 * mtu);
  sent();
  link.full = true;
  wait(ack_timeout + 1us);
  receive(ack(1));
  link.full = false;
  EXPECT_THAT(sent_psns(), ElementsAre(2));
}

TEST_F(GoBackN, AsksOnlyForTheRestOfAReadAndTakesEitherFormOfAnswer) {
  attributes.send_psn = Psn(100);
  for (const std::uint8_t opening : {op::read_response_first, op::read_response_middle}) {
    start();
    post(Opcode::read, 4096);
    sent();
    receive_burst({packet(op::read_response_first, 100, mtu), packet(op::read_response_middle, 101, mtu),
                   packet(op::read_response_last, 103, mtu)});
    EXPECT_THAT(sent(), ElementsAre(IsReadRequest(102, far.address + 2048, 2048)));
    receive_burst({packet(opening, 102, mtu), packet(op::read_response_last, 103, mtu)});
    EXPECT_THAT(completions(), ElementsAre(Completes(1)));
    EXPECT_EQ(region->read(2048, mtu), pattern(mtu, 102));
  }
}

TEST_F(GoBackN, ALaterAckDoesNotCompleteAReadWhoseDataWasLost) {
  attributes.send_psn = Psn(200);
  start();
  for (const Opcode opcode : {Opcode::write, Opcode::read, Opcode::write}) post(opcode);
  sent();
  receive(ack(202));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_request, 201), Is(op::write_only, 202)));
}

TEST_F(GoBackN, RetriesOncePerLostResponse) {
  post(Opcode::read, 4 * mtu);
  sent();
  for (const std::uint32_t psn : {1, 2}) receive(packet(op::read_response_middle, psn, mtu));
  EXPECT_THAT(sent_psns(), ElementsAre(0));
  EXPECT_THAT(drops(), ElementsAre(Drop::response_gap, Drop::response_gap));
  EXPECT_EQ(counters().implied_nak_seq_err, 1U);
  EXPECT_TRUE(region->untouched());
}

TEST_F(GoBackN, TheAckTimerDoesNotCutAnRnrWaitShort) {
  post(Opcode::send);
  sent();
  receive(rnr_nak(0, 24));
  post(Opcode::send);
  expect_after(40960us, {0, 1});
  EXPECT_EQ(counters().local_ack_timeout_err, 0U);
}

TEST_F(GoBackN, RnrCodeZeroIsTheLongestWaitAndIsCounted) {
  post(Opcode::send);
  sent();
  receive(rnr_nak(0, 0));
  expect_after(655360us, {0});
  EXPECT_EQ(counters().rnr_nak_retry_err, 1U);
  EXPECT_EQ(counters().rnr_wait_ns, 655'360'000U);
}

TEST_F(GoBackN, TheThirdRnrNakSpendsTwoRetries) {
  attributes.rnr_retry = 2;
  start();
  post(Opcode::send);
  for (int naks = 0; naks < 3; ++naks) {
    EXPECT_THAT(completions(), IsEmpty());
    receive(rnr_nak(0, 1));
    wait(11us);
  }
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::rnr_retry_exceeded)));
}

TEST_F(GoBackN, SevenRnrRetriesAreEndless) {
  post(Opcode::send);
  for (int naks = 0; naks < 100; ++naks) {
    receive(rnr_nak(0, 1));
    wait(11us);
  }
  EXPECT_THAT(sent(), SizeIs(101));
  receive(ack(0));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
}

TEST_F(GoBackN, ProgressRefillsRnrRetries) {
  attributes.rnr_retry = 1;
  start();
  post(Opcode::send);
  post(Opcode::send);
  for (const std::uint32_t psn : {0, 1}) {
    receive(rnr_nak(psn, 1));
    wait(11us);
  }
  receive(ack(1));
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
}

TEST_F(GoBackN, NaksThatTrailAnRnrNakNeitherEndTheWaitNorSpendRetries) {
  attributes.retry_count = 0;
  attributes.rnr_retry = 1;
  start();
  post(Opcode::send, 2 * mtu);
  sent();
  receive_burst({rnr_nak(0, 10), nak(0, Nak::sequence), rnr_nak(0, 10)});
  expect_after(320us, {0, 1});
}

TEST_F(GoBackN, AdaptiveRetransmissionBacksOffAndSpendsNoRetries) {
  attributes.adaptive_retransmit = true;
  attributes.retry_count = 1;
  start();
  post(Opcode::send);
  sent();
  wait(1ms);
  EXPECT_THAT(sent(), IsEmpty());  // no loss has been seen yet
  receive(nak(0, Nak::sequence));
  sent();
  expect_after(50us, {0});
  wait(ack_timeout - 51us);
  EXPECT_THAT(completions(), IsEmpty());
  EXPECT_EQ(counters().roce_adp_retrans, 6U);  // after 0.05, 0.15, 0.35, 0.75, 1.55 and 3.15 ms
  wait(2us);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded)));
}

}  // namespace
}  // namespace uroce::test
