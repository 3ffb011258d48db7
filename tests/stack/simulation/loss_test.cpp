#include <gtest/gtest.h>

#include "connection.hpp"

namespace uroce::test {
namespace {

using enum Opcode;

struct Step {
  Opcode opcode;
  std::uint32_t size = 8;
  int side = 0;
};

/// Runs one short exchange again and again, losing chosen frames. They are counted over both directions.
class LosingInTurn : public ::testing::TestWithParam<Recovery> {
 protected:
  static constexpr std::size_t none = ~std::size_t{0};
  static constexpr std::uint32_t mtu = 256;

  LosingInTurn() {
    attributes.path_mtu = mtu;
    attributes.recovery = GetParam();
  }

  /// A loss adds frames, and the second loss may hit those too.
  void lose_every_frame_and_pair(const std::vector<Step>& steps) {
    NodePair nodes({.engine = settings, .impairment = Impairment{}, .aim = [this](Bytes, Direction) {
                      const std::size_t index = frames_++;
                      return index == lost_[0] || index == lost_[1];
                    }});
    const std::size_t without_loss = run(nodes, steps, {none, none});
    ASSERT_GE(without_loss, 2U);
    EXPECT_EQ(nodes.a.counters().local_ack_timeout_err, 0U);
    for (std::size_t first = 0; first < without_loss; ++first) {
      const std::size_t with_one_loss = run(nodes, steps, {first, none});
      for (std::size_t second = first + 1; second < with_one_loss; ++second) run(nodes, steps, {first, second});
    }
    EXPECT_GT(nodes.a.counters().retransmitted_packets, 0U);
    if (GetParam() == Recovery::selective) {
      EXPECT_EQ(nodes.a.counters().local_ack_timeout_err + nodes.b.counters().local_ack_timeout_err, 0U);
    }
  }

  QpAttributes attributes = usual_attributes();
  EngineSettings settings;
  /// Receives are posted once an RNR NAK has asked for them.
  bool receives_come_late = false;

 private:
  /// Returns the number of frames.
  std::size_t run(NodePair& nodes, const std::vector<Step>& steps, std::array<std::size_t, 2> lost) try {
    lost_ = lost;
    frames_ = 0;
    Random random(1);
    Connection connection(nodes, 0x10, attributes, random, 8 * mtu);
    const std::uint64_t out_of_buffer = nodes.b.counters().out_of_buffer;
    for (const Step& step : steps) connection.flow_from(step.side).post(step.opcode, step.size, true);
    for (int polls = 0; receives_come_late && nodes.b.counters().out_of_buffer == out_of_buffer; ++polls) {
      require(polls < 1000, "a message arrives");
      nodes.now = nodes.poll();
    }
    for (const Step& step : steps) connection.flow_from(step.side).post_receive();
    nodes.settle();

    connection.close();
    // Receives first: the model wants them done before the requests that used them.
    std::vector<Completion> done = nodes.a.completions();
    std::ranges::copy(nodes.b.completions(), std::back_inserter(done));
    std::ranges::stable_partition(done, [](const Completion& one) { return one.opcode >= receive; });
    for (const Completion& completion : done) connection.on_completion(completion);
    connection.finish();
    return frames_;
  } catch (const std::exception& error) {
    throw std::logic_error("losing frames " + std::to_string(static_cast<int>(lost[0])) + " and " +
                           std::to_string(static_cast<int>(lost[1])) + ": " + error.what());
  }

  std::array<std::size_t, 2> lost_{};
  std::size_t frames_ = 0;
};

TEST_P(LosingInTurn, Sends) { lose_every_frame_and_pair({{send, 3 * mtu}, {send_with_immediate}, {send, 0}}); }

TEST_P(LosingInTurn, Writes) { lose_every_frame_and_pair({{write, 3 * mtu}, {write_with_immediate, mtu + 1}}); }

TEST_P(LosingInTurn, Reads) { lose_every_frame_and_pair({{read, 4 * mtu}, {read, 0}, {read, mtu + 1}}); }

TEST_P(LosingInTurn, Atomics) { lose_every_frame_and_pair({{fetch_add}, {compare_swap}, {atomic_write}, {fetch_add}}); }

TEST_P(LosingInTurn, AReadBetweenWrites) {
  lose_every_frame_and_pair({{write, 2 * mtu}, {read, 3 * mtu}, {write}, {fetch_add}, {bind_window}, {send}});
}

TEST_P(LosingInTurn, BothDirectionsAtOnce) {
  lose_every_frame_and_pair({{send, 2 * mtu}, {read, 2 * mtu}, {read, 2 * mtu, 1}, {send, 2 * mtu, 1}});
}

TEST_P(LosingInTurn, AcrossThePsnWrap) {
  attributes.send_psn = Psn(0xFFFFFC);
  lose_every_frame_and_pair({{write, 2 * mtu}, {read, 4 * mtu}, {send}});
}

TEST_P(LosingInTurn, WithAReceiverThatIsNotReady) {
  receives_come_late = true;
  lose_every_frame_and_pair({{write_with_immediate, 2 * mtu}, {send, 2 * mtu}, {read}});
}

TEST_P(LosingInTurn, ThroughTheSmallestWindows) {
  settings.qp_window_bytes = 8192;
  settings.link_window_bytes = 6144;
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 1;
  lose_every_frame_and_pair({{write, 5 * mtu}, {read, 5 * mtu}});
}

TEST_P(LosingInTurn, WithAdaptiveRetransmission) {
  attributes.adaptive_retransmit = true;
  lose_every_frame_and_pair({{send, 3 * mtu}, {read, 3 * mtu}, {fetch_add}});
}

INSTANTIATE_TEST_SUITE_P(Each, LosingInTurn, ::testing::Values(Recovery::go_back_n, Recovery::selective));

TEST(SelectiveRecovery, SendsAgainExactlyWhatWasLostAndNeverTimesOut) {
  for (const Opcode opcode : {write, send, read}) {
    Random random(1);
    std::uint64_t lost_data = 0;
    NodePair nodes({.impairment = Impairment{}, .aim = [&](Bytes frame, Direction) {
                      const bool lost = random.one_in(20);
                      lost_data += lost && frame.size() > 1024 ? 1 : 0;
                      return lost;
                    }});
    QpAttributes attributes = usual_attributes();
    attributes.recovery = Recovery::selective;
    Connection connection(nodes, 0x10, attributes, random, 16 << 10);
    Flow& flow = connection.flow_from(0);
    for (int round = 0; round < 20; ++round) {
      while (flow.has_room_for_receive()) flow.post_receive();
      while (flow.outstanding() + 1 < Flow::depth) flow.post(opcode, 16 << 10, true);
      nodes.settle();
      for (Node* node : {&nodes.b, &nodes.a})
        for (const Completion& completion : node->completions()) connection.on_completion(completion);
    }
    EXPECT_GT(lost_data, 100U);
    EXPECT_EQ((opcode == read ? nodes.b : nodes.a).counters().retransmitted_packets, lost_data);
    EXPECT_EQ(nodes.a.counters().local_ack_timeout_err, 0U);
  }
}

}  // namespace
}  // namespace uroce::test
