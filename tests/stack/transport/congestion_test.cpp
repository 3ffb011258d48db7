#include <uroce/link/backlog_marker.hpp>

#include "story.hpp"
#include "support/node_pair.hpp"

namespace uroce::test {
namespace {

class Cnp : public Story {
 protected:
  void receive_marked(Incoming incoming) {
    incoming.ack_request = false;
    const std::uint8_t usual = std::exchange(attributes.path.traffic_class, wire::ecn_congested);
    receive(incoming);
    attributes.path.traffic_class = usual;
  }
};

TEST_F(Cnp, AnswersAMarkedPacket) {
  attributes.path.vlan = {100, 3};
  start();
  receive_marked(write_only(0, here()));
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, ElementsAre(Is(op::cnp, 0, ByteVector(16))));
  EXPECT_TRUE(frames[0].becn && !frames[0].migrated);
  EXPECT_EQ(frames[0].dest_qp, peer_qp);
  EXPECT_EQ(frames[0].path.traffic_class >> 2, 48);
  EXPECT_EQ(frames[0].path.vlan, (Vlan{100, 6}));
  EXPECT_EQ(region->read(0, 8), pattern(8, 0));  // the packet itself is good
}

TEST_F(Cnp, IsSentOncePerQpAndInterval) {
  Incoming for_another = write_only(0, here());
  for_another.dest_qp = add_qp(0x12).number();
  receive_marked(write_only(0, here()));
  wait(49us);
  receive_marked(write_only(1, here()));
  receive_marked(for_another);
  EXPECT_THAT(sent(), SizeIs(2));
  wait(1us);
  receive_marked(write_only(2, here()));
  EXPECT_THAT(sent(), SizeIs(1));
  EXPECT_EQ(counters().np_ecn_marked_roce_packets, 4U);
  EXPECT_EQ(counters().np_cnp_sent, 3U);
}

TEST_F(Cnp, AnswersABacklogMarkSoonerButOnlyIfTheSenderIsEcnCapable) {
  for (const Path& path : {ipv4_path(), ipv6_path(), ipv6_path(RoceVersion::v1)}) {
    attributes.path = path;
    start();
    std::uint32_t psn = 0;
    const auto cnps_for = [&](std::uint8_t ecn) {
      attributes.path.traffic_class = ecn;
      ByteVector frame = frame_of(write_only(psn++, here()));
      BacklogMarker::mark(frame);
      receive_frame(frame);
      return std::ranges::count(sent(), op::cnp, &Seen::opcode);
    };
    EXPECT_EQ(cnps_for(0), 0);
    EXPECT_EQ(cnps_for(2), 1);
    wait(3us);
    EXPECT_EQ(cnps_for(2), 0);
    wait(1us);
    EXPECT_EQ(cnps_for(2), 1);
    EXPECT_EQ(counters().rx_backlog_marked, 3U);
    EXPECT_EQ(counters().np_ecn_marked_roce_packets, 0U);
    EXPECT_THAT(drops(), IsEmpty());
  }
}

TEST_F(Cnp, GoesToADatagramsSender) {
  type = QpType::ud;
  start();
  receive_marked(send_only(0));
  const Seen cnp = sent().at(0);
  EXPECT_EQ(cnp.dest_qp, peer_qp);
  EXPECT_EQ(cnp.path.destination, attributes.path.destination);
}

TEST_F(Cnp, IsCountedAndNeverAnswered) {
  receive_marked(packet(op::cnp, 0, 16));
  EXPECT_EQ(counters().rp_cnp_handled, 1U);
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_THAT(drops(), IsEmpty());
}

class Flight : public Story {
 protected:
  static constexpr std::uint32_t charge = congestion::packet_charge(mtu);

  void post_on(Qp& other, std::uint32_t packets) {
    node->engine.post(other, {.opcode = Opcode::write, .local = region->sge(0, packets * mtu)});
  }
  /// The QPs of the peer that the frames sent were for, with runs shortened to one entry.
  std::vector<std::uint32_t> turns() {
    std::vector<std::uint32_t> order;
    for (const Seen& frame : sent())
      if (order.empty() || order.back() != frame.dest_qp) order.push_back(frame.dest_qp);
    return order;
  }
};

TEST_F(Flight, AQpStopsAtItsWindowAndAsksForAnAckThere) {
  settings.qp_window_bytes = 4 * charge;
  start();
  post(Opcode::write, 10 * mtu);
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, SizeIs(4));
  EXPECT_TRUE(frames[3].ack_request);
  receive(ack(1));
  EXPECT_THAT(sent_psns(), ElementsAre(4, 5));
}

TEST_F(Flight, ALongReadIsAskedForInPiecesThatFitTheWindow) {
  settings.qp_window_bytes = 4 * charge;
  start();
  post(Opcode::read, 4 * mtu + 1);
  EXPECT_THAT(sent(),
              ElementsAre(IsReadRequest(0, far.address, 2 * mtu), IsReadRequest(2, far.address + 2 * mtu, 2 * mtu)));
  receive(packet(op::read_response_first, 0, mtu));
  EXPECT_THAT(sent(), ElementsAre(IsReadRequest(4, far.address + 4 * mtu, 1)));
  wait(ack_timeout + 1us);
  EXPECT_THAT(sent().at(0), IsReadRequest(1, far.address + mtu, mtu));  // within the piece that the peer remembers
}

TEST_F(Flight, AThousandQpsShareTheLinksWindow) {
  settings.link_window_bytes = 100 * charge;
  capacity = {.send_depth = 1, .receive_depth = 0};
  start();
  for (std::uint32_t number = 0x100; number < 0x100 + 1000; ++number) post_on(add_qp(number), 1);
  for (std::uint32_t round = 0; round < 10; ++round) {
    const std::vector<Seen> frames = sent();
    ASSERT_THAT(frames, SizeIs(100));
    for (const Seen& frame : frames) {
      Incoming answer = ack(0);
      answer.dest_qp = frame.dest_qp + own_qp - peer_qp;
      receive(answer);
    }
  }
  EXPECT_THAT(completions(), SizeIs(1000));
}

TEST_F(Flight, AQpGivesItsShareBackWhenItStops) {
  settings.link_window_bytes = 2 * charge;
  const std::vector<std::function<void()>> stops{[&] { receive(rnr_nak(0, 0)); }, [&] { wait(ack_timeout + 1us); },
                                                 [&] { move_to(QpState::error); }, [&] { move_to(QpState::reset); },
                                                 [&] { node->engine.destroy_qp(*qp); }};
  for (const auto& stop : stops) {
    start();
    post(Opcode::send, 2 * mtu);
    post_on(add_qp(0x12), 2);
    EXPECT_THAT(turns(), ElementsAre(peer_qp));
    stop();
    EXPECT_THAT(turns(), ElementsAre(peer_qp + 1));
  }
}

TEST_F(Flight, AcksNeedNoShare) {
  settings.link_window_bytes = charge;
  start();
  post(Opcode::write, 2 * mtu);
  receive(write_only(0, here()));
  EXPECT_THAT(sent(), ElementsAre(Is(op::write_first, 0), IsAck(0, 1)));
}

TEST_F(Flight, QpsOfOnePriorityTakeTurnsAndAHigherOneGoesFirst) {
  post(Opcode::write, 32 * mtu);
  post_on(add_qp(0x12), 32);
  attributes.path.traffic_class = 26 << 2;
  post_on(add_qp(0x13), 40);
  EXPECT_THAT(turns(), ElementsAre(0x24, 0x22, 0x23, 0x22, 0x23));
}

TEST_F(Flight, AFullLinkLosesNothingAndIsNotSpunOn) {
  link.full = true;
  post(Opcode::send);
  receive(write_only(0, here()));
  EXPECT_EQ(node->engine.poll(now), never);
  link.full = false;
  EXPECT_THAT(sent(), ElementsAre(Is(op::send_only, 0), IsAck(0, 1)));
}

TEST_F(Flight, OnlyALoneAnswerLeavesAheadOfTheAck) {
  link.full = true;
  post(Opcode::send);
  post(Opcode::send);
  receive(write_only(0, here()));
  link.full = false;
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1), Is(op::send_only, 0), Is(op::send_only, 1)));
}

TEST_F(Flight, AFloodOfControlFramesIsBoundedAndLeavesRoomForQps) {
  const ByteVector control = frame_of(send_only(99));
  std::size_t accepted = 0;
  while (node->engine.send_control_frame(0, control)) ++accepted;
  EXPECT_EQ(accepted, 2 * Link::max_burst);
  post(Opcode::write, 32 * mtu);
  node->engine.poll(now);
  EXPECT_EQ(std::ranges::count(link.sent, control), Link::max_burst / 2);
  EXPECT_THAT(sent(), SizeIs(accepted + 32));
}

using Pacing = Story;

TEST_F(Pacing, HoldsBackRequestsButNotAcks) {
  attributes.rate_limit = 1e6;
  start();
  post(Opcode::write, 2 * mtu);
  receive(write_only(0, here()));
  EXPECT_THAT(sent(), ElementsAre(Is(op::write_first, 0), IsAck(0, 1)));
}

TEST_F(Pacing, AHigherRateTakesEffectAtOnce) {
  attributes.rate_limit = 1e-300;
  start();
  post(Opcode::write, 3 * mtu);
  wait(1s);
  EXPECT_THAT(sent_psns(), ElementsAre(0));
  node->engine.modify_qp(*qp, {.rate_limit = 1e9});
  wait(20us);
  EXPECT_THAT(sent_psns(), ElementsAre(1, 2));
}

TEST_F(Pacing, MeetsItsRateWithinOnePercent) {
  for (const double rate : {10e6, 650e6, 65e9}) {
    for (const auto& [opcode, size] :
         {std::pair{Opcode::write, 65536U}, {Opcode::read, 65536U}, {Opcode::write, 300U}}) {
      NodePair nodes;
      Region near(nodes.a.keys(), nodes.a.domain, size);
      Region remote(nodes.b.keys(), nodes.b.domain, size);
      Qp& sender = nodes.a.create_qp(2, QpType::rc, {.send_depth = 1000});
      attributes.rate_limit = rate;
      nodes.connect(sender, nodes.b.create_qp(3), attributes);
      for (std::uint32_t i = 0; i < (size > mtu ? 16 : 1000); ++i)
        nodes.a.engine.post(sender, {.opcode = opcode, .local = near.sge(0, size), .remote = remote.remote()});

      const Counters& paced = (opcode == Opcode::read ? nodes.b : nodes.a).counters();
      const auto bytes_and_time_at = [&](std::uint64_t packets) {
        for (Time next = nodes.poll(); paced.tx_packets < packets; next = nodes.poll()) nodes.now = next;
        return std::pair{paced.tx_bytes, nodes.now};
      };
      const auto [first_bytes, first_time] = bytes_and_time_at(1);
      const auto [last_bytes, last_time] = bytes_and_time_at(990);
      EXPECT_NEAR(8.0 * (last_bytes - first_bytes) / to_seconds(last_time - first_time), rate, rate / 100) << size;
    }
  }
}

}  // namespace
}  // namespace uroce::test
