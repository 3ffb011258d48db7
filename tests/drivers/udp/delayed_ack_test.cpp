#include <gmock/gmock.h>

#include <uroce/link/delay_line.hpp>
#include <uroce/udp/delayed_ack.hpp>

#include "support/paths.hpp"
#include "support/random.hpp"

namespace uroce::udp {
namespace {

using namespace std::chrono_literals;
using test::Buffer;
using testing::ElementsAre;
using testing::IsEmpty;

Buffer frame_for(std::uint32_t qp, wire::Headers headers, std::size_t payload_bytes = 0) {
  headers.dest_qp = qp;
  return wire::make_frame(test::ipv4_path(), headers, test::counting_bytes(payload_bytes));
}

class DelayedAcks : public testing::Test {
 protected:
  /// Returns what leaves.
  std::vector<Buffer> send(const std::vector<Buffer>& frames) {
    const std::span<Frame> buffers = staging.first(Link::max_burst);
    for (std::size_t index = 0; index < frames.size(); ++index)
      buffers[index].size = std::ranges::copy(frames[index], buffers[index].data).out - buffers[index].data;
    std::vector<Buffer> sent;
    for (const Frame& frame : buffers.first(delayed.arrange(buffers, frames.size(), now)))
      sent.emplace_back(frame.data, frame.data + frame.size);
    return sent;
  }

  /// Whether the ACK was delayed.
  bool round(Duration until_reply = 2us) {
    const bool was_delayed = send({ack}).empty();
    now += until_reply;
    send({reply});
    now += 10us;
    return was_delayed;
  }

  void hold_an_ack() {
    for (int count = 0; count < 2; ++count) round();
    ASSERT_THAT(send({ack}), IsEmpty());
  }

  Buffer ack = frame_for(0x11, {.opcode = wire::op::ack, .syndrome = wire::Syndrome::ack()});
  Buffer reply = frame_for(0x11, {.opcode = wire::op::send_only}, 8);
  Buffer read_response = frame_for(0x11, {.opcode = wire::op::read_response_only}, 8);
  Buffer nak = frame_for(0x11, {.opcode = wire::op::ack, .syndrome = wire::Syndrome::nak(wire::Nak::sequence)});
  DelayedAck::Copy backup;
  DelayedAck delayed{&backup};
  StagingBuffers staging;
  Time now = 1s;
};

TEST_F(DelayedAcks, FollowTheReplyInAPingPong) {
  hold_an_ack();
  EXPECT_THAT(send({reply}), ElementsAre(reply, ack));
  EXPECT_EQ(delayed.deadline(), never);
}

TEST_F(DelayedAcks, NeverStartWithoutPromptReplies) {
  for (int count = 0; count < 100; ++count) EXPECT_THAT(send({ack}), ElementsAre(ack));
  for (int count = 0; count < 100; ++count) EXPECT_FALSE(round(DelayedAck::longest_delay));
}

TEST_F(DelayedAcks, LeaveAloneAtTheirDeadline) {
  hold_an_ack();
  EXPECT_EQ(delayed.deadline(), now + DelayedAck::longest_delay);
  now = delayed.deadline();
  EXPECT_THAT(send({}), ElementsAre(ack));
}

TEST_F(DelayedAcks, StayAheadOfEverythingElse) {
  const Buffer empty_reply = frame_for(0x11, {.opcode = wire::op::send_only});
  const Buffer for_other_qp = frame_for(0x12, {.opcode = wire::op::send_only}, 8);
  for (std::vector<Buffer> frames :
       std::vector<std::vector<Buffer>>{{read_response}, {nak}, {empty_reply}, {for_other_qp}, {reply, reply}}) {
    delayed = DelayedAck(&backup);
    hold_an_ack();
    const std::vector<Buffer> sent = send(frames);
    frames.insert(frames.begin(), ack);
    EXPECT_EQ(sent, frames);
  }
}

TEST_F(DelayedAcks, AreNeverNaks) {
  for (int count = 0; count < 10; ++count) round();
  EXPECT_THAT(send({nak}), ElementsAre(nak));
}

TEST_F(DelayedAcks, HaveABackupUntilTheyHaveLeft) {
  hold_an_ack();
  delayed.on_sent();
  send({reply});
  EXPECT_EQ(Buffer(backup.bytes.begin(), backup.bytes.begin() + backup.size), ack);
  delayed.on_sent();
  EXPECT_EQ(backup.size, 0);
}

TEST_F(DelayedAcks, NeedABackup) {
  delayed = DelayedAck(nullptr);
  for (int count = 0; count < 100; ++count) EXPECT_FALSE(round());
}

TEST_F(DelayedAcks, OutlastShortInterruptions) {
  int delays = 0;
  for (int count = 1; count <= 10'000; ++count) delays += round(count % 100 == 0 ? 50us : 2us) ? 1 : 0;
  EXPECT_GT(delays, 9'700);
}

TEST_F(DelayedAcks, BecomeRareWhenTheProgramOftenLeavesToCompute) {
  int long_delays = 0;
  for (int count = 0; count < 1000; ++count) {
    for (int quick = 0; quick < 20; ++quick) round();
    long_delays += round(1ms) ? 1 : 0;
  }
  EXPECT_LE(long_delays, 10);
}

TEST_F(DelayedAcks, AreReceivedFirstUnlessTheyFollowAResponse) {
  const auto first_of = [](Buffer& one, Buffer& other) {
    std::array frames{Frame{one.data(), static_cast<std::uint32_t>(one.size())},
                      Frame{other.data(), static_cast<std::uint32_t>(other.size())}};
    put_ack_first(frames);
    return Buffer(frames[0].data, frames[0].data + frames[0].size);
  };
  EXPECT_EQ(first_of(reply, ack), ack);
  EXPECT_EQ(first_of(reply, nak), reply);
  EXPECT_EQ(first_of(read_response, ack), read_response);  // the ACK would say that the response was lost
}

}  // namespace
}  // namespace uroce::udp
