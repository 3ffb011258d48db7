// A sender like a ConnectX, which has NVIDIA's DCQCN and no window, against an lcore that cannot keep up with it.
#include <gtest/gtest.h>

#include <uroce/link/backlog_marker.hpp>

#include "support/node_pair.hpp"

namespace uroce::test {
namespace {

using namespace std::chrono_literals;

/// A NIC's receive ring, which drops what it has no room for.
class ReceiveRing : public LinkWrapper {
 public:
  ReceiveRing(std::unique_ptr<Link> cable, std::size_t capacity, bool marks)
      : LinkWrapper(std::move(cable)), capacity_(capacity), ring_(capacity), marker_(capacity), marks_(marks) {}

  std::span<const Frame> receive(Time now) override {
    while (inner().deadline() <= now)
      for (const Frame& frame : inner().receive(now)) {
        if (ring_.room() == 0)
          ++missed;
        else
          ring_.push(frame.bytes(), now);
      }
    const std::span<const Frame> frames = ring_.take(now, marker_.burst_limit());
    if (marks_) marker_.on_burst(frames, now, [&] { return waiting(); });
    return frames;
  }
  std::span<Frame> reserve(Time now) override { return inner().reserve(now); }
  void send(std::size_t count, Time now) override { inner().send(count, now); }

  std::uint64_t missed = 0;

 private:
  std::size_t waiting() const { return capacity_ - ring_.room(); }

  std::size_t capacity_;
  DelayLine ring_;
  BacklogMarker marker_;
  bool marks_;
};

struct Load {
  double line_rate = 100e9;
  /// The receiver's speed, as a share of the line rate.
  double receiver_speed = 0.5;
  std::uint32_t mtu = 4096;
  std::size_t ring_frames = 4096;
  std::uint32_t qps = 1;
  Opcode opcode = Opcode::write;
  bool marks = true;
  Duration length = 8ms;
  EngineSettings sender{
      .qp_window_bytes = 1 << 30, .link_window_bytes = 1 << 30, .congestion = {.dcqcn = DcqcnSettings::connectx()}};
};

struct Outcome {
  std::uint64_t missed = 0;
  std::uint64_t cnps = 0;
  /// The share of its time that the receiver worked.
  double busy = 0;
};

Outcome outcome_of(const Load& load) {
  constexpr std::uint32_t message_bytes = 4 << 20;
  auto [cable, far_end] = SimulatedLink::make_pair({.bits_per_second = load.line_rate});
  ReceiveRing ring(std::move(far_end), load.ring_frames, load.marks);
  Node sender(*cable, ipv4_path(), load.sender);
  Node receiver(ring, reversed(ipv4_path()), {.qp_window_bytes = 1 << 30, .link_window_bytes = 1 << 30});
  const Region source(sender.keys(), sender.domain, message_bytes);
  const Region target(receiver.keys(), receiver.domain, message_bytes);

  QpAttributes attributes = usual_attributes();
  attributes.path_mtu = load.mtu;
  attributes.timeout = 14;
  attributes.max_rd_atomic = attributes.max_dest_rd_atomic = 16;
  for (std::uint32_t number = 2; number < 2 + load.qps; ++number) {
    Qp& from = sender.create_qp(number);
    Qp& to = receiver.create_qp(number);
    attributes.dest_qp = number;
    attributes.path = ipv4_path();
    sender.bring_up(from, attributes);
    attributes.path = reversed(ipv4_path());
    receiver.bring_up(to, attributes);
    const bool reads = load.opcode == Opcode::read;
    for (int message = 0; message < 100; ++message)
      (reads ? receiver : sender)
          .engine.post(reads ? to : from, {.opcode = load.opcode,
                                           .local = (reads ? target : source).sge(0, message_bytes),
                                           .remote = (reads ? source : target).remote()});
  }

  const Duration for_a_frame(static_cast<std::int64_t>(load.mtu * 8e9 / load.line_rate / load.receiver_speed));
  Duration worked{};
  Time burst_ends{};
  for (Time now{}; now < load.length;) {
    // As on an lcore, the answers to a burst leave only when all of it has been placed.
    if (now >= burst_ends) {
      receiver.engine.transmit(now);
      const std::uint64_t before = receiver.counters().rx_packets;
      receiver.engine.receive(now);
      const Duration work = for_a_frame * static_cast<std::int64_t>(receiver.counters().rx_packets - before);
      worked += work;
      burst_ends = now + std::max<Duration>(work, 1us);
    }
    now = std::max(now, std::min(sender.engine.poll(now), burst_ends));
  }
  for (const Node* node : {&sender, &receiver})
    for (const Completion& completion : node->completions()) EXPECT_TRUE(completion.ok());
  EXPECT_EQ(receiver.counters().np_ecn_marked_roce_packets, 0U);
  return {ring.missed, sender.counters().rp_cnp_handled, to_seconds(worked) / to_seconds(load.length)};
}

void expect_no_loss_at_full_speed(const Load& load) {
  const Outcome outcome = outcome_of(load);
  EXPECT_EQ(outcome.missed, 0U);
  EXPECT_GT(outcome.cnps, 0U);
  EXPECT_GT(outcome.busy, 0.9);
}

TEST(FastSender, OverrunsARingThatMarksNothing) { EXPECT_GT(outcome_of({.marks = false, .length = 4ms}).missed, 0U); }

TEST(FastSender, LosesNothingAtTwiceTheReceiversSpeed) { expect_no_loss_at_full_speed({.length = 20ms}); }

TEST(FastSender, LosesNothingOnARingOf1024) { expect_no_loss_at_full_speed({.ring_frames = 1024}); }

TEST(FastSender, LosesNothingOnManyQps) {
  for (const std::uint32_t qps : {8, 32}) expect_no_loss_at_full_speed({.qps = qps});
}

TEST(FastSender, LosesNothingInShortFrames) { expect_no_loss_at_full_speed({.mtu = 1024, .length = 4ms}); }

TEST(FastSender, LosesNoReadResponse) { expect_no_loss_at_full_speed({.opcode = Opcode::read}); }

TEST(FastSender, LosesNothingAtEightTimesTheReceiversSpeed) {
  expect_no_loss_at_full_speed({.line_rate = 400e9, .receiver_speed = 0.125});
}

TEST(FastSender, IsNotSlowedIfItsWindowFitsTheRing) {
  for (const std::uint32_t mtu : {1024, 4096}) {
    const Outcome outcome = outcome_of({.mtu = mtu, .qps = 4, .length = 2ms, .sender = {}});
    EXPECT_EQ(outcome.missed + outcome.cnps, 0U);
    EXPECT_GT(outcome.busy, 0.99);
  }
}

}  // namespace
}  // namespace uroce::test
