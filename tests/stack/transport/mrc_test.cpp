#include <set>

#include <uroce/wire/mrc.hpp>

#include "story.hpp"

namespace uroce::test {
namespace {

using wire::mrc::Nack;
using wire::mrc::Sack;

class Mrc : public Story {
 protected:
  static constexpr std::uint8_t write_middle = 0xC7;
  static constexpr std::uint8_t write_last = 0xC8;
  static constexpr std::uint8_t mrc_ack = 0xD1;
  static constexpr std::uint32_t before_first = 0xFFFFFF;

  Mrc() : Story(QpType::mrc) {
    settings.congestion.algorithm = CongestionSettings::Algorithm::none;
    start();
  }

  /// One packet of a WRITE of three.
  Incoming part(std::uint32_t psn) const {
    static constexpr std::array opcodes{op::write_first, op::write_middle, op::write_last};
    return aimed(opcodes.at(psn), psn, here(std::uint64_t{psn} * mtu), 3 * mtu, mtu);
  }

  static Sack sack_in(const Seen& seen) { return Sack::parse(seen.payload).value_or(Sack{}); }

  template <typename Report>
  void receive_report(std::uint8_t opcode, std::uint32_t psn, const Report& report) {
    Incoming incoming = packet(opcode, psn, Report::size);
    report.write(incoming.payload.data());
    receive(incoming);
  }
  /// Says that all up to `cumulative` has arrived, and those after it whose bits are set.
  void receive_sack(std::uint32_t cumulative, std::uint64_t bitmap = 0, std::int16_t trigger = 0) {
    receive_report(op::mrc_sack, cumulative,
                   Sack{.trigger = trigger, .cumulative = Psn(cumulative), .bitmap_offset = 1, .bitmap = bitmap});
  }
  void receive_nack(const Seen& about, std::uint8_t reason) {
    const wire::mrc::Entropy entropy = wire::mrc::entropy_of(about.udp_source_port, 0);
    receive_report(op::mrc_nack, about.psn.value(), Nack{reason, entropy, 0, about.psn});
  }
};

TEST_F(Mrc, EachPacketHasItsOwnPathAndAddress) {
  post(Opcode::write, 8 * mtu);
  std::set<std::uint16_t> ports;
  for (const Seen& seen : sent()) {
    ports.insert(seen.udp_source_port);
    EXPECT_EQ(seen.address, far.address + (std::uint64_t{seen.psn.value()} * mtu));
    EXPECT_EQ(seen.length, 8 * mtu);
  }
  EXPECT_THAT(ports, SizeIs(8));
}

TEST_F(Mrc, HasNoOperationButWrite) {
  for (const Opcode opcode : {Opcode::send, Opcode::read, Opcode::fetch_add}) {
    start();
    post(opcode);
    EXPECT_THAT(sent(), IsEmpty());
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_qp_operation_error)));
  }
}

TEST_F(Mrc, PlacesAnEarlyPacketAtOnceAndAcknowledgesOnlyAWholeMessage) {
  receive(part(2));
  EXPECT_EQ(region->read(std::size_t{2} * mtu, mtu), pattern(mtu, 2));
  const std::vector<Seen> early = sent();
  ASSERT_THAT(early, ElementsAre(Is(op::mrc_sack, before_first)));
  EXPECT_EQ(sack_in(early[0]).bitmap << (sack_in(early[0]).bitmap_offset - 1), 0b100);
  receive_burst({part(1), part(0)});
  EXPECT_THAT(sent(), ElementsAre(Is(mrc_ack, 2), Is(op::mrc_sack, 2)));
  EXPECT_THAT(drops(), IsEmpty());
}

TEST_F(Mrc, ADuplicateIsAnsweredButNotPlacedAgain) {
  receive(part(2));
  Incoming again = part(2);
  again.payload = pattern(mtu, 9);
  receive(again);
  EXPECT_EQ(region->read(std::size_t{2} * mtu, mtu), pattern(mtu, 2));
  EXPECT_THAT(drops(), ElementsAre(Drop::duplicate));
}

TEST_F(Mrc, AnImmediateWaitsForAllEarlierData) {
  post_receives(1);
  Incoming flagged = aimed(op::write_only_immediate, 1, here(64), 8, 8);
  flagged.immediate = 77;
  receive(flagged);
  EXPECT_THAT(completions(), IsEmpty());
  receive(write_only(0, here()));
  EXPECT_THAT(completions(), ElementsAre(testing::Field(&Completion::immediate, 77)));
}

TEST_F(Mrc, AnEarlyPacketReachesNoMemoryWithoutAKey) {
  const ByteVector before = region->read(0, region_bytes);
  receive(write_only(1, {here().address, 0xBAD}));
  receive(aimed(op::write_middle, 2, here(region_bytes - 8), 3 * mtu, mtu));
  EXPECT_EQ(region->read(0, region_bytes), before);
  receive(write_only(0, here()));
  EXPECT_EQ(sent().back().syndrome, Syndrome::nak(Nak::remote_access));
}

TEST_F(Mrc, APacketBeyondTheWindowGetsANack) {
  receive(write_only(wire::mrc::window_packets, here()));
  const std::vector<Seen> answers = sent();
  ASSERT_THAT(answers, ElementsAre(Is(op::mrc_nack, wire::mrc::window_packets)));
  EXPECT_EQ(answers[0].payload[2], 0x0B);
}

TEST_F(Mrc, ASackCompletesNothing) {
  post(Opcode::write, 2 * mtu);
  sent();
  receive_sack(1);
  EXPECT_THAT(completions(), IsEmpty());
  receive(ack(1));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
}

TEST_F(Mrc, AGapAloneIsNoLoss) {
  post(Opcode::write, 16 * mtu);
  sent();
  wait(5us);
  receive_sack(before_first, 0xFFFE, 16);
  EXPECT_THAT(sent(), IsEmpty());
}

TEST_F(Mrc, APacketThatIsOvertakenByARoundTripGoesAgainAlone) {
  post(Opcode::write, 2 * mtu);
  sent();
  wait(5us);
  receive_sack(before_first, 0b10, 2);
  wait(5us);
  post(Opcode::write, mtu);
  sent();
  wait(5us);
  receive_sack(before_first, 0b110, 3);
  EXPECT_THAT(sent(), testing::Contains(testing::Field(&Seen::retransmitted, true)).Times(1));
}

TEST_F(Mrc, ANackBringsOneCopyOnAnotherPath) {
  post(Opcode::write, 3 * mtu);
  const Seen trimmed = sent().at(1);
  receive_nack(trimmed, Nack::trimmed);
  const std::vector<Seen> again = sent();
  ASSERT_THAT(again, ElementsAre(Is(write_middle, 1, trimmed.payload)));
  EXPECT_TRUE(again[0].retransmitted);
  EXPECT_NE(again[0].udp_source_port, trimmed.udp_source_port);
  receive_nack(trimmed, Nack::trimmed);
  EXPECT_THAT(sent(), IsEmpty());  // it is about the first copy
}

TEST_F(Mrc, OnlyAnUnexpectedEventEndsTheConnection) {
  post(Opcode::write, 2 * mtu);
  const Seen last = sent().at(1);
  receive_nack(last, 0x07);
  EXPECT_THAT(sent(), ElementsAre(Is(write_last, 1)));
  receive_nack(last, Nack::unexpected);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::remote_operation_error)));
}

TEST_F(Mrc, SilenceBringsProbesAndAtLastAnError) {
  post(Opcode::write, mtu);
  sent();
  wait(30us);
  EXPECT_THAT(sent(), ElementsAre(Is(op::mrc_probe, 1)));
  wait(10s);
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::retry_exceeded)));
}

TEST(EntropySet, TakesABadPathBackOnceAProbeHasCrossedIt) {
  transport::EntropySet paths(0);
  const auto uses = [&](transport::EntropySet::Index wanted) {
    int count = 0;
    for (int turn = 0; turn < 256; ++turn) count += paths.next() == wanted ? 1 : 0;
    return count;
  };
  EXPECT_EQ(uses(7), 1);
  paths.on_lost(7);
  paths.on_delivered(7);
  EXPECT_EQ(uses(7), 0);
  EXPECT_EQ(paths.next_to_probe(), 7);
  paths.on_probe_answered(7);
  EXPECT_EQ(uses(7), 1);
}

TEST(EntropySet, AfterALossItKeepsToValuesThatHaveWorked) {
  transport::EntropySet paths(0);
  paths.on_delivered(3);
  paths.on_delivered(4);
  paths.on_lost(7);
  for (int turn = 0; turn < 20; ++turn) EXPECT_THAT(paths.next(), testing::AnyOf(3, 4));
  paths.on_answer(9);
  EXPECT_EQ(paths.likeliest(), 9);
  EXPECT_NE(paths.likeliest(), 9);
}

}  // namespace
}  // namespace uroce::test
