#include <uroce/link/aimed_fault.hpp>
#include <uroce/link/fault_injection_link.hpp>

#include "story.hpp"
#include "support/node_pair.hpp"

namespace uroce::test {
namespace {

using Action = AimedFault::Action;

/// 512 packets from a to b, on a cable with a round trip of just over 2 µs.
class Aiming : public ::testing::Test {
 protected:
  static constexpr std::uint32_t size = 512 << 10;

  void connect(Recovery recovery = Recovery::go_back_n) {
    QpAttributes attributes = usual_attributes();
    attributes.send_psn = Psn(0xFFFFF0);
    attributes.recovery = recovery;
    nodes.connect(requester, responder, attributes);
  }
  static const FaultOutcome& aim(Node& node, const Qp& qp, Direction requests, const AimedFault& fault) {
    const QpAttributes& attributes = qp.attributes();
    const Psn first = requests == Direction::sent ? attributes.send_psn : attributes.receive_psn;
    return node.engine.wrap_link<FaultInjectionLink>(0).aim(
        fault, {qp.number(), attributes.dest_qp, attributes.path.destination, requests, first});
  }
  const FaultOutcome& at_requester(const AimedFault& fault) { return aim(nodes.a, requester, Direction::sent, fault); }
  const FaultOutcome& at_responder(const AimedFault& fault) {
    return aim(nodes.b, responder, Direction::received, fault);
  }
  void transfer(Opcode opcode = Opcode::write) {
    (opcode == Opcode::read ? far : near).write(0, pattern(size, 7));
    nodes.a.engine.post(requester, {.opcode = opcode, .local = near.sge(0, size), .remote = far.remote(0)});
    nodes.settle();
    EXPECT_THAT(nodes.a.completions(), ElementsAre(Completes(0)));
    EXPECT_TRUE(near.read(0, size) == far.read(0, size));
  }

  NodePair nodes;
  Qp& requester = nodes.a.create_qp(0x11);
  Qp& responder = nodes.b.create_qp(0x22);
  Region near{nodes.a.keys(), nodes.a.domain, size};
  Region far{nodes.b.keys(), nodes.b.domain, size};
};

auto Between(Duration least, Duration most) {
  return ::testing::Optional(::testing::AllOf(::testing::Ge(least), ::testing::Le(most)));
}

TEST_F(Aiming, ADropDrawsANakAndGoBackN) {
  connect();
  const FaultOutcome& outcome = at_requester({.packet = 20});
  transfer();
  EXPECT_EQ(outcome.psn, 3U);
  EXPECT_EQ(outcome.asked_by, FaultOutcome::Request::sequence_nak);
  EXPECT_THAT(outcome.asked_after, Between(2us, 6us));
  EXPECT_GE(outcome.resent_after, outcome.asked_after);
  EXPECT_GT(outcome.acknowledged_after, outcome.resent_after);
  EXPECT_EQ(outcome.resent_packets, nodes.a.counters().retransmitted_packets);
  EXPECT_GT(outcome.resent_packets, 20U);
}

TEST_F(Aiming, ACorruptedPacketUnderSelectiveRecoveryIsTheOnlyOneResent) {
  connect(Recovery::selective);
  const FaultOutcome& outcome = at_responder({.action = Action::corrupt, .packet = 20});
  transfer();
  EXPECT_EQ(nodes.b.counters().dropped(Drop::bad_icrc), 1U);
  EXPECT_EQ(outcome.asked_by, FaultOutcome::Request::selective_ack);
  EXPECT_EQ(outcome.resent_packets, 1U);
}

TEST_F(Aiming, DroppingTheRetransmissionTooLeavesOnlyTheTimeout) {
  connect();
  at_requester({.packet = 20});
  const FaultOutcome& second = at_requester({.packet = 20, .transmission = 2});
  const FaultOutcome& never_sent = at_requester({.packet = 20, .transmission = 4});
  transfer();
  EXPECT_FALSE(second.asked_after);
  EXPECT_THAT(second.resent_after, Between(wire::timeout_of(10) - 100us, wire::timeout_of(10) + 100us));
  EXPECT_FALSE(never_sent.at);
}

TEST_F(Aiming, AReadsPacketsAreItsResponses) {
  connect();
  const FaultOutcome& outcome = at_responder({.packet = 20});
  transfer(Opcode::read);
  EXPECT_EQ(outcome.asked_by, FaultOutcome::Request::read_request);
  EXPECT_THAT(outcome.resent_after, Between(2us, 12us));
}

TEST_F(Aiming, AMarkDrawsACnpAndHalvesTheRate) {
  connect();
  const FaultOutcome& outcome = at_requester({.action = Action::mark, .packet = 200});
  transfer();
  EXPECT_THAT(outcome.cnp_after, Between(2us, 6us));
  EXPECT_NEAR(outcome.rate_before.value_or(0), 92e9, 25e9);
  EXPECT_NEAR(outcome.rate_after.value_or(0), 47e9, 5e9);
}

TEST_F(Aiming, ADelayedPacketComesLateAndADuplicateTwice) {
  connect(Recovery::selective);
  const FaultOutcome& delayed = at_requester({.action = Action::delay, .packet = 512, .delay = 10us});
  at_responder({.action = Action::duplicate, .packet = 1});
  transfer();
  EXPECT_THAT(delayed.acknowledged_after, Between(12us, 13us));
  EXPECT_EQ(nodes.a.counters().retransmitted_packets, 0U);
  EXPECT_EQ(nodes.b.counters().duplicate_request, 1U);
}

}  // namespace
}  // namespace uroce::test
