#include "story.hpp"

namespace uroce::test {
namespace {

/// The QP has measured round trips of 1 ms, and has then had a loss.
class AdaptiveTimer : public Story {
 protected:
  AdaptiveTimer() {
    attributes.adaptive_retransmit = true;
    attributes.timeout = 16;
    start();
    for (int round = 0; round < 20; ++round) exchange(1, 1ms);
    post(Opcode::write);
    sent();
    receive(nak(next, Nak::sequence));
    sent();
    wait(1ms);
    receive(ack(next++));
  }

  /// The peer acknowledges each WRITE by itself, all after `delay`. Returns how many packets were sent again.
  std::size_t exchange(std::uint32_t writes, Duration delay) {
    for (std::uint32_t write = 0; write < writes; ++write) post(Opcode::write);
    EXPECT_THAT(sent(), SizeIs(writes));
    wait(delay);
    for (std::uint32_t write = 0; write < writes; ++write) receive(ack(next++));
    completions();
    return sent().size();
  }

  std::uint32_t next = 0;
};

TEST_F(AdaptiveTimer, IsNotShortenedByABurstOfAcks) {
  for (int round = 0; round < 10; ++round) EXPECT_EQ(exchange(100, 1ms), 0U);
}

TEST_F(AdaptiveTimer, KeepsItsBackOffUntilItHasMeasuredAPeerThatBecameSlow) {
  EXPECT_EQ(exchange(10, 10ms), 4U);  // after 1.5 and 4.5 ms
  EXPECT_EQ(exchange(10, 10ms), 2U);  // after 6 ms
  for (int round = 0; round < 10; ++round) EXPECT_EQ(exchange(10, 10ms), 0U);
}

TEST_F(AdaptiveTimer, TakesNoSampleFromAPacketThatItSentAgain) {
  EXPECT_GT(exchange(1, 50ms), 0U);
  EXPECT_EQ(exchange(1, 1ms), 0U);
  EXPECT_EQ(exchange(1, 2ms), 1U);
}

TEST_F(AdaptiveTimer, AllowsForRoundTripsThatVary) {
  for (int round = 0; round < 4; ++round) exchange(1, round % 2 == 0 ? 100us : 1400us);
  for (int round = 0; round < 20; ++round) EXPECT_EQ(exchange(1, round % 2 == 0 ? 100us : 2ms), 0U);
}

TEST_F(AdaptiveTimer, SendsOnlyTheOldestAndTheNewestPacketAndGoesBackAtTheNak) {
  post(Opcode::write, 5 * mtu);
  sent();
  wait(2ms);
  const std::vector<Seen> again = sent();
  ASSERT_THAT(again, ElementsAre(Is(op::write_first, next), Is(op::write_last, next + 4)));
  EXPECT_TRUE(again[0].ack_request);
  receive(nak(next + 1, Nak::sequence));
  EXPECT_THAT(sent_psns(), ElementsAre(next + 1, next + 2, next + 3, next + 4));
}

TEST_F(AdaptiveTimer, DoesNotBackOffFromAPeerThatAnswersOnlyTheDuplicate) {
  post(Opcode::write, 5 * mtu);
  wait(2ms);
  sent();
  receive(ack(next + 1));  // it lacks the third packet, and its NAK was lost
  wait(1600us);
  EXPECT_THAT(sent_psns(), ElementsAre(next + 2, next + 4));
}

TEST_F(AdaptiveTimer, AsksAgainForTheRestOfTheOldestReadAndAllOfTheNewest) {
  for (int read = 0; read < 3; ++read) post(Opcode::read, 2 * mtu);
  sent();
  receive(packet(op::read_response_first, next, mtu));
  wait(2ms);
  EXPECT_THAT(sent(), ElementsAre(IsReadRequest(next + 1, far.address + mtu, mtu),
                                  IsReadRequest(next + 4, far.address, 2 * mtu)));
}

}  // namespace
}  // namespace uroce::test
