// A peer that is a process: it may have little room for frames, and it may not be running.
#include "story.hpp"

namespace uroce::test {
namespace {

class SmallReceiver : public Story {
 protected:
  static constexpr std::uint32_t room = 32;

  SmallReceiver() {
    link.window = std::uint64_t{room} * congestion::packet_charge(mtu);
    start();
  }

  void lose_the_first_packet() {
    for (int message = 0; message < 60; ++message) post(Opcode::write, 64 * mtu);
    sent();
    receive(nak(0, wire::Nak::sequence));
  }
};

TEST_F(SmallReceiver, IsSentNoMoreThanItHasRoomFor) {
  post(Opcode::write, 64 * mtu);
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, SizeIs(room));
  EXPECT_TRUE(frames.back().ack_request);
}

TEST_F(SmallReceiver, IsSentHalfAsMuchAfterALossAndThenSlowlyMore) {
  lose_the_first_packet();
  std::vector<std::size_t> flights;
  for (int round = 0; round < 18; ++round) {
    const std::vector<Seen> frames = sent();
    flights.push_back(frames.size());
    EXPECT_TRUE(frames.back().ack_request);
    receive(ack(frames.back().psn.value()));
  }
  std::vector<std::size_t> expected(16, room / 2);
  expected.resize(18, room / 2 + 1);
  EXPECT_EQ(flights, expected);
}

TEST_F(SmallReceiver, StillGetsAReadThatIsLongerThanTheShrunkWindow) {
  post(Opcode::read, 64 * mtu);
  for (int loss = 0; loss < 3; ++loss) {
    sent();
    wait(ack_timeout);
  }
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, SizeIs(1));
  EXPECT_EQ(frames[0].length, room / 2 * mtu);
}

TEST_F(SmallReceiver, ChangesNoWindowThatTheUserHasFixed) {
  settings.has_fixed_windows = true;
  start();
  lose_the_first_packet();
  EXPECT_THAT(sent(), SizeIs(settings.qp_window_bytes / congestion::packet_charge(mtu)));
}

class PeerProcess : public Story, engine::Steering {
 protected:
  PeerProcess() {
    attributes.retry_count = 1;
    start();
    node->engine.steer_by(*this);
    post(Opcode::write);
    sent();
  }

  bool is_running = true;
  bool is_on_another_host = false;

 private:
  std::uint16_t link_to(const Path& /*path*/, std::uint32_t /*peer_qp*/) override { return 0; }
  bool leads_to(std::uint16_t /*link*/, std::uint32_t /*peer_qp*/) const override { return true; }
  bool have_same_peer(std::uint16_t /*link*/, std::uint16_t /*other*/) const override { return true; }
  std::span<const std::uint16_t> links_to_read() override { return links_; }
  std::optional<Time> peer_read_until(const Path& /*path*/, Time at) override {
    if (is_on_another_host) return std::nullopt;
    return is_running ? at : Time::min();
  }
  void on_connected(std::uint32_t /*qp*/, const Path& /*path*/, std::uint32_t /*peer_qp*/) override {}
  void on_disconnected(std::uint32_t /*qp*/) override {}

  std::array<std::uint16_t, 1> links_{};
};

TEST_F(PeerProcess, ThatReadsAndNeverAnswersFailsTheQpInTheTimeAskedFor) {
  wait(2 * ack_timeout - 100us);
  EXPECT_THAT(completions(), IsEmpty());
  wait(200us);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded)));
}

TEST_F(PeerProcess, ThatIsNotScheduledIsSentNothingTwice) {
  is_running = false;
  wait(260ms);
  EXPECT_THAT(sent(), IsEmpty());
  receive(ack(0));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
  EXPECT_EQ(counters().local_ack_timeout_err, 0U);
}

TEST_F(PeerProcess, ThatNeverRunsAgainGets268MillisecondsForEachTry) {
  is_running = false;
  wait(530ms);
  EXPECT_THAT(completions(), IsEmpty());
  wait(10ms);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded)));
}

TEST_F(PeerProcess, OnAnotherHostIsSentOneCopyOnTimeAndThenWaitedFor) {
  is_on_another_host = true;
  wait(ack_timeout + 100us);
  EXPECT_THAT(sent(), ElementsAre(Is(op::write_only, 0)));
  wait(260ms - ack_timeout);
  EXPECT_THAT(sent(), IsEmpty());
  wait(280ms);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded)));
}

TEST_F(PeerProcess, ThatEndsWhileItIsWaitedForLosesThatPatience) {
  is_running = false;
  wait(20ms);
  is_running = true;
  wait(2 * ack_timeout);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded)));
}

}  // namespace
}  // namespace uroce::test
