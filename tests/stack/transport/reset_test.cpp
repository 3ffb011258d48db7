// A QP with no connection manager, whose peer may be retransmitting or may have been reset.
#include <random>

#include "story.hpp"

namespace uroce::test {
namespace {

class FixedResponder : public Story {
 protected:
  explicit FixedResponder(bool resync = false) : tolerance{.resync = resync, .restart_psn = Psn(0)} {
    qp->tolerate(tolerance);
  }

  /// The QP refuses a request, and is made ready again for the same PSN, as the daemon does it.
  void fail_at(std::uint32_t psn) {
    sent();
    receive(write_only(psn, {0, 0xBAD}));
    ASSERT_THAT(sent(), ElementsAre(IsNak(psn, Nak::remote_access)));
    rearm(psn);
  }

  void rearm(std::uint32_t psn) {
    const QpAttributes before = qp->attributes();
    move_to(QpState::reset);
    node->engine.modify_qp(*qp, {.state = QpState::init, .access = before.access});
    node->engine.modify_qp(*qp, {.state = QpState::rtr,
                                 .path = before.path,
                                 .path_mtu = mtu,
                                 .dest_qp = peer_qp,
                                 .receive_psn = Psn(psn),
                                 .max_dest_rd_atomic = before.max_dest_rd_atomic,
                                 .min_rnr_timer = before.min_rnr_timer});
    qp->tolerate(tolerance);
    completions();
  }

  /// A WRITE from PSN 0, with a packet full of each of these bytes.
  std::vector<Incoming> message_of(const ByteVector& fills) const {
    std::vector<Incoming> packets;
    for (std::uint32_t psn = 0; psn < fills.size(); ++psn) {
      const std::uint8_t later = psn + 1 == fills.size() ? op::write_last : op::write_middle;
      packets.push_back(psn == 0 ? aimed(op::write_first, 0, here(), fills.size() * mtu) : packet(later, psn));
      packets.back().payload.assign(mtu, fills[psn]);
    }
    return packets;
  }

  ByteVector fills_held(std::size_t count) const {
    ByteVector fills;
    for (std::size_t i = 0; i < count; ++i) fills.push_back(region->bytes()[i * mtu]);
    return fills;
  }

  std::uint64_t counter() const { return load<std::uint64_t>(region->bytes().data()); }

  Tolerance tolerance;
};

class Resync : public FixedResponder {
 protected:
  Resync() : FixedResponder(true) {}
};

TEST_F(FixedResponder, RepeatsNoAtomicAfterAnError) {
  const std::uint64_t before = counter();
  for (int round = 0; round < 4; ++round) {
    receive_burst({fetch_add(0, here()), fetch_add(1, here())});
    fail_at(2);
    wait(2s);
  }
  EXPECT_EQ(counter(), before + 2);
}

TEST_F(FixedResponder, DeliversNoSendTwiceAfterAnError) {
  post_receives(1);
  receive(send_only(0));
  fail_at(1);
  post_receives(1);
  receive(send_only(0));
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 0)));
  EXPECT_THAT(completions(), IsEmpty());
}

TEST_F(FixedResponder, AnswersAReadAgainAfterAnError) {
  const std::uint64_t before = counter();
  receive_burst({read_request(0, here(8)), fetch_add(1, here())});
  fail_at(2);
  receive_burst({read_request(0, here(8)), fetch_add(1, here())});
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 0, region->read(8, 8))));
  EXPECT_EQ(counter(), before + 1);
}

TEST_F(FixedResponder, TakesOtherBytesFromTheStartAfterAnError) {
  receive_burst(message_of({1, 2, 3}));
  fail_at(3);
  receive_burst(message_of({1, 2, 4}));
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 2)));
  EXPECT_THAT(fills_held(3), ElementsAre(1, 2, 4));
}

TEST_F(Resync, WritesAMessageThatStartsLikeTheLast) {
  receive_burst(message_of({1, 2, 3}));
  sent();
  receive_burst(message_of({1, 5, 3}));
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 2)));
  EXPECT_THAT(fills_held(3), ElementsAre(1, 5, 3));
  EXPECT_EQ(counters().psn_resyncs, 1U);
}

TEST_F(Resync, AcknowledgesNoFurtherThanItHasCompared) {
  receive_burst(message_of({1, 2, 3}));
  sent();
  receive(message_of({1, 5, 3})[0]);
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 0)));
}

TEST_F(Resync, AcknowledgesARetransmissionAndDoesNotRepeatIt) {
  receive_burst(message_of({1, 2, 3}));
  sent();
  receive_burst(message_of({1, 2, 3}));
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 2)));
  EXPECT_EQ(counters().rx_write_requests, 1U);
}

TEST_F(Resync, WaitsForTheLostFirstPacketOfAMessageThatGoesOnLikeTheLast) {
  receive_burst(message_of({1, 2, 3}));
  sent();
  const std::vector<Incoming> message = message_of({4, 2, 3});
  receive_burst({message[1], message[2]});
  EXPECT_THAT(sent(), IsEmpty());
  receive_burst(message);
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 2)));
  EXPECT_THAT(fills_held(3), ElementsAre(4, 2, 3));
}

TEST_F(Resync, LetsNoNewPacketAcknowledgeALostOne) {
  receive_burst(message_of({1, 2, 3}));
  const std::vector<Incoming> message = message_of({1, 5, 3});
  receive(message[0]);
  sent();
  receive_burst({message[2], write_only(3, here(4 * mtu))});
  EXPECT_THAT(sent(), IsEmpty());
  receive_burst({message[1], message[2], write_only(3, here(4 * mtu))});
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 3)));
  EXPECT_THAT(fills_held(3), ElementsAre(1, 5, 3));
}

TEST_F(Resync, AnswersAPeerThatKeepsRetransmittingFromTheMiddleOfAMessage) {
  const std::vector<Incoming> message = message_of({1, 2, 3});
  receive_burst(message);
  sent();
  for (int round = 0; round < 3; ++round) receive_burst({message[1], message[2]});
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 2)));
  EXPECT_EQ(counters().psn_resyncs, 0U);
}

TEST_F(Resync, DoesNotAcknowledgeBytesThatMemoryNoLongerHolds) {
  receive(write_only(0, here()));
  receive(write_only(1, here()));
  sent();
  receive(write_only(0, here()));
  EXPECT_THAT(sent(), IsEmpty());
  wait(1s);
  receive(write_only(0, here()));
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 0)));
  EXPECT_EQ(region->read(0, 8), pattern(8, 0));
}

TEST_F(Resync, DeliversASendThatStartsLikeTheLast) {
  post_receives(2);
  std::vector<Incoming> message{packet(op::send_first, 0, mtu), packet(op::send_last, 1, 8)};
  receive_burst(message);
  sent();
  message[1].payload[0] ^= 1;
  receive_burst(message);
  EXPECT_THAT(sent(), ElementsAre(IsNak(0, Nak::sequence)));  // the first packet's bytes were not kept
  receive_burst(message);
  EXPECT_THAT(sent(), ElementsAre(Is(op::ack, 1)));
  EXPECT_THAT(completions(), SizeIs(2));
}

TEST_F(Resync, HoldsEveryAcknowledgedMessageOfAPeerThatIsResetAndLosesPackets) {
  constexpr std::uint32_t packets = 4;
  std::mt19937 random(1);
  for (int life = 0; life < 2000; ++life) {
    ByteVector fills(packets);
    for (std::uint8_t& fill : fills) fill = random() % 2;
    const std::vector<Incoming> message = message_of(fills);
    std::uint32_t unacknowledged = 0;
    std::array<int, packets> losses{};
    for (int round = 0; unacknowledged < packets; ++round) {
      ASSERT_LT(round, 100) << "no progress in life " << life;
      for (std::uint32_t psn = unacknowledged; psn < packets; ++psn) {
        // Without a life's first packet, nothing shows that another life has begun.
        const bool may_be_lost = losses.at(psn) < 2 && (psn != 0 || round != 0);
        if (may_be_lost && random() % 5 == 0)
          ++losses.at(psn);
        else
          receive(message[psn]);
      }
      for (const Seen& answer : sent()) {
        const bool is_ack = ::testing::Value(answer, IsAck(answer.psn.value(), answer.msn));
        if (random() % 5 != 0) unacknowledged = std::max(unacknowledged, answer.psn.value() + (is_ack ? 1 : 0));
      }
      ASSERT_THAT(events(),
                  ::testing::Not(::testing::Contains(::testing::Field(&Event::kind, EventKind::qp_request_error))))
          << "in life " << life;
      wait(10ms);
    }
    ASSERT_EQ(fills_held(packets), fills) << "in life " << life;
  }
}

}  // namespace
}  // namespace uroce::test
