#include <uroce/wire/selective_ack.hpp>

#include "story.hpp"

namespace uroce::test {
namespace {

/// The payload of a Selective ACK, as docs/traffic/congestion.md lays it out.
ByteVector report_bytes(std::uint8_t serial, std::uint8_t probe, std::uint8_t duplicates,
                        const std::vector<std::pair<std::uint8_t, std::uint8_t>>& runs) {
  ByteVector bytes{0, 0, 0, serial, 0, 0, 0, probe, 0, 0, 0, duplicates};
  for (const auto& [offset, count] : runs) bytes.insert(bytes.end(), {0, offset, 0, count});
  return bytes;
}

class Selective : public Story {
 protected:
  static constexpr std::uint32_t before_first = 0xFFFFFF;

  Selective() {
    attributes.recovery = Recovery::selective;
    start();
  }

  void receive_report(std::uint32_t psn, const std::vector<std::pair<std::uint8_t, std::uint8_t>>& runs,
                      std::uint8_t probe = 0, std::uint8_t duplicates = 0) {
    Incoming report = ack(psn);
    report.opcode = op::selective_ack;
    report.payload = report_bytes(++serial_, probe, duplicates, runs);
    receive(report);
  }
  void send_packets(std::uint32_t count) {
    post(Opcode::write, count * mtu);
    ASSERT_THAT(sent(), SizeIs(count));
  }
  void receive_responses(const std::vector<std::uint32_t>& psns) {
    for (const std::uint32_t psn : psns) receive(packet(op::read_response_middle, psn, mtu));
  }

 private:
  std::uint8_t serial_ = 0;
};

TEST_F(Selective, EarlyPacketsWaitAndAreReportedAndThenPlacedInOrder) {
  receive_burst({write_only(1, here()), write_only(2, here()), write_only(4, here())});
  EXPECT_THAT(sent(), ElementsAre(Is(op::selective_ack, before_first, report_bytes(1, 0, 0, {{1, 2}, {4, 1}}))));
  EXPECT_NE(region->read(0, 8), pattern(8, 1));
  receive(write_only(0, here()));
  EXPECT_THAT(sent(), ElementsAre(Is(op::selective_ack, 2, report_bytes(2, 0, 0, {{1, 1}}))));
  EXPECT_EQ(region->read(0, 8), pattern(8, 2));
  receive(write_only(3, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAck(4, 5)));
  EXPECT_EQ(region->read(0, 8), pattern(8, 4));
  EXPECT_THAT(drops(), IsEmpty());
}

TEST_F(Selective, AnEarlyPacketIsCheckedInItsTurn) {
  receive(write_only(1, {here().address, 0xBAD}));
  sent();
  receive(write_only(0, here()));
  EXPECT_THAT(sent(), ElementsAre(IsNak(1, Nak::remote_access)));
}

TEST_F(Selective, TheBufferIsBoundedInReachAndInBytesAndIsGivenBack) {
  receive(write_only(wire::reorder_reach, here()));
  EXPECT_THAT(drops(), ElementsAre(Drop::psn_gap));
  settings.reorder_buffer_bytes = 2 * sizeof(transport::PacketPool::Slot);
  start();
  for (int connection = 0; connection < 2; ++connection) {
    receive_burst({write_only(1, here()), write_only(2, here()), write_only(3, here())});
    EXPECT_THAT(drops(), ElementsAre(Drop::psn_gap));
    move_to(QpState::reset);
    node->bring_up(*qp, attributes);
  }
}

TEST_F(Selective, AQpWhosePeerIsSilentGivesUpItsBuffersToOthers) {
  settings.reorder_buffer_bytes = 2 * sizeof(transport::PacketPool::Slot);
  start();
  receive_burst({write_only(1, here()), write_only(2, here())});
  const auto comes_early_to = [&](std::uint32_t number) {
    add_qp(number);
    Incoming early = write_only(1, here());
    early.dest_qp = number;
    receive(early);
  };
  comes_early_to(own_qp + 1);
  EXPECT_THAT(drops(), ElementsAre(Drop::psn_gap));
  wait(transport::PacketPool::idle_limit);
  comes_early_to(own_qp + 2);
  EXPECT_THAT(drops(), IsEmpty());

  sent();
  receive(write_only(0, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1)));  // what it gave up is not acknowledged
}

TEST_F(Selective, WithNoBufferLeftAGapDrawsANak) {
  settings.reorder_buffer_bytes = 0;
  start();
  receive(write_only(1, here()));
  EXPECT_THAT(sent(), ElementsAre(IsNak(0, Nak::sequence)));
}

TEST_F(Selective, WhatATimeoutHasAskedForIsNotAskedForTwice) {
  post(Opcode::read, 8 * mtu);
  receive_responses({2, 3, 4, 5, 6, 7});
  wait(ack_timeout + 1us);
  sent();
  receive_responses({0});
  EXPECT_THAT(sent(), IsEmpty());
}

TEST_F(Selective, OnlyTheLostPacketIsSentAgainOnceThreeHaveOvertakenIt) {
  send_packets(10);
  receive_report(1, {{1, 2}});
  EXPECT_THAT(sent(), IsEmpty());
  receive_report(1, {{1, 3}});
  EXPECT_THAT(sent(), ElementsAre(Is(op::write_middle, 2)));
  receive_report(1, {{1, 7}});
  EXPECT_THAT(sent(), IsEmpty());  // all of those were sent before the retransmission
  receive(ack(9));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
}

TEST_F(Selective, ALostRetransmissionIsFoundByThePacketsAfterIt) {
  send_packets(5);
  receive_report(before_first, {{1, 4}});
  EXPECT_THAT(sent_psns(), ElementsAre(0));
  send_packets(3);
  receive_report(before_first, {{1, 7}});
  EXPECT_THAT(sent_psns(), ElementsAre(0));
}

TEST_F(Selective, ALostTailIsFoundByAProbe) {
  send_packets(5);
  wait(21us);
  EXPECT_THAT(sent(), ElementsAre(Is(op::probe, 5, {0, 0, 0, 1})));
  receive_report(2, {}, 1);
  EXPECT_THAT(sent_psns(), ElementsAre(3, 4));
  EXPECT_EQ(counters().local_ack_timeout_err, 0U);
}

TEST_F(Selective, AProbeIsAnsweredWithItsNumber) {
  Incoming probe = packet(op::probe, 3);
  probe.payload = {0, 0, 0, 9};
  receive(probe);
  EXPECT_THAT(sent(), ElementsAre(Is(op::selective_ack, before_first, report_bytes(1, 9, 0, {}))));
}

TEST_F(Selective, ADuplicateTeachesItToTolerateMoreReordering) {
  send_packets(20);
  receive_report(1, {{1, 5}}, 0, 1);
  EXPECT_THAT(sent(), IsEmpty());
  receive_report(1, {{1, 6}}, 0, 1);
  EXPECT_THAT(sent_psns(), ElementsAre(2));
}

TEST_F(Selective, WhatThePeerHoldsLeavesRoomInTheWindow) {
  settings.qp_window_bytes = 4 * congestion::packet_charge(mtu);
  start();
  post(Opcode::write, 30 * mtu);
  EXPECT_THAT(sent_psns(), ElementsAre(0, 1, 2, 3));
  receive_report(before_first, {{1, 3}});
  EXPECT_THAT(sent_psns(), ElementsAre(0, 4, 5, 6));
}

TEST_F(Selective, OnlyTheLostResponseOfAReadIsAskedForAgain) {
  post(Opcode::read, 6 * mtu);
  sent();
  receive_responses({0, 2, 3, 4, 5});
  EXPECT_THAT(sent(), ElementsAre(IsReadRequest(1, far.address + mtu, mtu)));
  receive(packet(op::read_response_only, 1, mtu));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
  EXPECT_EQ(region->read(std::size_t{5} * mtu, mtu), pattern(mtu, 5));
}

TEST_F(Selective, AReadThatWaitedAtThePeerIsNotAskedForAgainWhileItIsAnswered) {
  for (int read = 0; read < 4; ++read) post(Opcode::read, 4 * mtu);
  sent();
  receive_report(before_first, {{4, 4}, {12, 4}});
  EXPECT_THAT(sent_psns(), ElementsAre(0, 8));
  receive_responses({0, 1, 2, 3, 4, 5});
  EXPECT_THAT(sent(), IsEmpty());
}

TEST_F(Selective, AnAckBeyondAMissingResponseIsRemembered) {
  post(Opcode::read, mtu);
  post(Opcode::write);
  receive(ack(1));
  EXPECT_THAT(completions(), IsEmpty());
  receive(packet(op::read_response_only, 0, mtu));
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
}

TEST_F(Selective, RepeatingPartOfAReadDoesNotRestartIt) {
  attributes.rate_limit = 1e9;
  start();
  receive(read_request(0, here(), 6 * mtu));
  wait(20us);
  EXPECT_THAT(sent_psns(), ElementsAre(0, 1, 2));
  receive(read_request(1, here(mtu), mtu));
  wait(100us);
  EXPECT_THAT(sent_psns(), ElementsAre(1, 3, 4, 5));
}

TEST_F(Selective, AReportWhoseRunsOverlapIsDropped) {
  send_packets(10);
  receive_report(1, {{1, 5}, {3, 4}});
  EXPECT_THAT(drops(), ElementsAre(Drop::bad_response));
  EXPECT_THAT(sent(), IsEmpty());
}

TEST_F(Selective, AQpThatHasNotAgreedTakesNoPartInIt) {
  attributes.recovery = Recovery::go_back_n;
  start();
  send_packets(10);
  receive_report(1, {{1, 5}});
  receive(packet(op::probe, 0, 4));
  EXPECT_THAT(drops(), ElementsAre(Drop::wrong_transport, Drop::wrong_transport));
  wait(1ms);
  EXPECT_THAT(sent(), IsEmpty());
}

}  // namespace
}  // namespace uroce::test
