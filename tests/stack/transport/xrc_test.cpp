#include "story.hpp"

namespace uroce::test {
namespace {

constexpr std::uint8_t xrc(std::uint8_t operation) { return wire::opcode_in(wire::Service::xrc, operation); }

PacketMatcher IsXrcAnswer(std::uint32_t psn, Syndrome syndrome) {
  return testing::AllOf(Is(xrc(op::ack), psn), testing::Field(&Seen::syndrome, syndrome));
}

Incoming for_srq(std::uint32_t number, Incoming incoming) {
  incoming.source_qp = number;
  return incoming;
}

class XrcInitiator : public Story {
 protected:
  XrcInitiator() : Story(QpType::xrc_initiator) {}

  void post_to(std::uint32_t srq, Opcode opcode, std::uint32_t size = 8) {
    post({.opcode = opcode, .local = region->sge(0, size), .remote = far, .remote_srq = srq});
  }
  /// The opcode and SRQ number of each packet.
  std::vector<std::pair<int, std::uint32_t>> sent_headers() {
    std::vector<std::pair<int, std::uint32_t>> headers;
    for (const Seen& seen : sent()) headers.emplace_back(seen.opcode, seen.source_qp);
    return headers;
  }
};

TEST_F(XrcInitiator, NamesTheSrqInEveryPacketAndInItsRepeats) {
  using testing::Pair;
  post_to(0xA, Opcode::send);
  post_to(0xB, Opcode::send);
  post_to(0xC, Opcode::write, 3 * mtu);
  post_to(0xD, Opcode::read);
  post_to(0xE, Opcode::fetch_add);
  const auto expected = ElementsAre(Pair(0xA4, 0xA), Pair(0xA4, 0xB), Pair(0xA6, 0xC), Pair(0xA7, 0xC), Pair(0xA8, 0xC),
                                    Pair(0xAC, 0xD), Pair(0xB4, 0xE));
  EXPECT_THAT(sent_headers(), expected);
  wait(ack_timeout + ack_timeout / 2);
  EXPECT_THAT(sent_headers(), expected);
  receive(packet(op::read_response_only, 5, 8));
  receive(packet(op::atomic_ack, 6));
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2), Completes(3), Completes(4), Completes(5)));
}

TEST_F(XrcInitiator, SendsTheLongestHeadersWithAFullPayload) {
  attributes.path = ipv6_path();
  attributes.path.vlan = {100, 3};
  attributes.path_mtu = 4096;
  start();
  region->write(0, pattern(4096));
  post_to(1, Opcode::write_with_immediate, 4096);
  EXPECT_THAT(sent(), ElementsAre(Is(xrc(op::write_only_immediate), 0, pattern(4096))));
}

TEST_F(XrcInitiator, HasNoFlushAtomicWriteOrReceives) {
  for (const Opcode opcode : {Opcode::flush, Opcode::atomic_write}) {
    start();
    post_to(1, opcode);
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_qp_operation_error)));
  }
  start();
  EXPECT_EQ(qp->post(ReceiveRequest{}), PostResult::unsupported);
  receive(for_srq(1, write_only(0, here())));
  EXPECT_THAT(drops(), ElementsAre(Drop::unknown_srq));
  EXPECT_TRUE(region->untouched());
}

class XrcTarget : public Story {
 protected:
  /// What one of the processes behind a target would have: a protection domain, memory, a CQ and an SRQ.
  struct User {
    User(Node& node, std::uint32_t number, std::uint32_t id)
        : domain(node.keys().new_domain()),
          memory(node.keys(), domain, 8192),
          cq(std::make_shared<transport::Cq>(node.environment(), id, 8)),
          receives(std::make_shared<transport::ReceiveQueue>(node.environment(), domain, 4, 1, id)),
          srq(std::make_unique<transport::XrcSrq>(node.xrc_domain, number, receives, cq)) {}

    void post(std::uint64_t id, std::uint32_t size = 8192) const { receives->post({id, memory.sge(0, size)}); }
    std::vector<Completion> completions() const {
      std::vector<Completion> taken(cq->size());
      cq->poll(taken);
      return taken;
    }

    memory::DomainId domain;
    Region memory;
    std::shared_ptr<transport::Cq> cq;
    std::shared_ptr<transport::ReceiveQueue> receives;
    std::unique_ptr<transport::XrcSrq> srq;
  };

  XrcTarget() : Story(QpType::xrc_target) {}

  void expect_bad_xrceth(std::uint32_t psn, Drop reason) {
    EXPECT_THAT(sent(), ElementsAre(IsXrcAnswer(psn, Syndrome::nak(Nak::invalid_request))));
    EXPECT_THAT(drops(), ElementsAre(reason));
    EXPECT_THAT(events(),
                ElementsAre(Event{EventKind::qp_access_error, own_qp}, Event{EventKind::last_receive_reached, own_qp}));
    EXPECT_EQ(qp->state(), QpState::error);
  }

  User one{*node, 1, 101};
  User two{*node, 2, 102};
};

TEST_F(XrcTarget, DeliversEachMessageToTheSrqAndCqThatItNames) {
  one.post(11);
  two.post(21);
  two.post(22);
  receive_burst({for_srq(2, send_only(0)), for_srq(1, send_only(1)), for_srq(2, send_only(2))});
  EXPECT_THAT(sent(), ElementsAre(IsXrcAnswer(2, Syndrome::ack())));  // with no credit count
  const std::vector<Completion> done = two.completions();
  ASSERT_THAT(done, ElementsAre(Completes(21), Completes(22)));
  EXPECT_EQ(done[0].qp, own_qp);
  EXPECT_EQ(done[0].source_qp, 2U);
  EXPECT_THAT(one.completions(), ElementsAre(Completes(11)));
  EXPECT_EQ(one.memory.read(0, 8), pattern(8, 1));
  EXPECT_EQ(two.memory.read(0, 8), pattern(8, 2));
}

TEST_F(XrcTarget, AnEmptySrqGivesAnRnrNakAlthoughAnotherHasReceives) {
  two.post(21);
  receive(for_srq(1, send_only(0)));
  EXPECT_THAT(sent(), ElementsAre(IsXrcAnswer(0, Syndrome::rnr(attributes.min_rnr_timer))));
  one.post(11);
  receive(for_srq(1, send_only(0)));
  EXPECT_THAT(one.completions(), ElementsAre(Completes(11)));
}

TEST_F(XrcTarget, ChecksAnRkeyInTheProtectionDomainOfTheSrq) {
  receive(for_srq(1, write_only(0, one.memory.remote())));
  EXPECT_EQ(one.memory.read(0, 8), pattern(8, 0));
  sent();
  receive(for_srq(1, write_only(1, two.memory.remote())));
  EXPECT_THAT(sent(), ElementsAre(IsXrcAnswer(1, Syndrome::nak(Nak::remote_access))));
  EXPECT_TRUE(two.memory.untouched());
}

TEST_F(XrcTarget, AnswersAReadAndItsRepeatFromItsOwnDomainWhateverCameLater) {
  one.memory.write(0, pattern(8, 7));
  two.memory.set_word(0, 40);
  const Incoming read = for_srq(1, read_request(0, one.memory.remote()));
  const PacketMatcher data = Is(xrc(op::read_response_only), 0, pattern(8, 7));
  receive_burst({read, for_srq(2, fetch_add(1, two.memory.remote(), 2)),
                 for_srq(2, aimed(op::write_first, 2, two.memory.remote(8), mtu + 8, mtu))});
  EXPECT_THAT(sent(), ElementsAre(data, Is(xrc(op::atomic_ack), 1)));
  EXPECT_EQ(two.memory.word(0), 42U);
  receive(read);
  receive(for_srq(2, packet(op::write_last, 3, 8)));
  EXPECT_THAT(sent(), ElementsAre(data, IsXrcAnswer(3, Syndrome::ack())));
}

TEST_F(XrcTarget, RefusesAnSrqOfAnotherXrcDomain) {
  const transport::XrcSrq foreign(std::make_shared<transport::XrcDomain>(), 3, one.receives, one.cq);
  receive(for_srq(3, write_only(0, one.memory.remote())));
  expect_bad_xrceth(0, Drop::unknown_srq);
  EXPECT_TRUE(one.memory.untouched());
}

TEST_F(XrcTarget, RefusesAMessageThatChangesItsSrqAndFlushesTheReceiveThatItTook) {
  one.post(11);
  one.post(12);
  two.post(21);
  receive(for_srq(1, packet(op::send_first, 0, mtu)));
  receive(for_srq(2, packet(op::send_last, 1, 8)));
  expect_bad_xrceth(1, Drop::srq_changed);
  EXPECT_THAT(one.completions(), ElementsAre(Completes(11, Status::flushed)));
  EXPECT_THAT(two.completions(), IsEmpty());
}

TEST_F(XrcTarget, ForgetsAReceiveWhoseSrqIsDestroyedEvenIfTheNumberReturns) {
  one.post(11);
  receive(for_srq(1, packet(op::send_first, 0, mtu)));
  one.srq.reset();
  const User successor(*node, 1, 103);
  receive(for_srq(1, packet(op::send_last, 1, 8)));
  expect_bad_xrceth(1, Drop::srq_changed);
  EXPECT_THAT(one.completions(), IsEmpty());
  EXPECT_THAT(successor.completions(), IsEmpty());
}

TEST_F(XrcTarget, AReceiveThatIsTooSmallFailsOnItsOwnCq) {
  two.post(21, 4);
  receive(for_srq(2, send_only(0)));
  EXPECT_THAT(sent(), ElementsAre(IsXrcAnswer(0, Syndrome::nak(Nak::invalid_request))));
  EXPECT_THAT(two.completions(), ElementsAre(Completes(21, Status::local_length_error)));
}

TEST_F(XrcTarget, TakesNoRequestsAndNeedsNoneOfARequestersAttributes) {
  EXPECT_EQ(node->engine.post(*qp, {}), PostResult::unsupported);
  EXPECT_EQ(qp->post(ReceiveRequest{}), PostResult::unsupported);
  attributes.state = QpState::rtr;
  Qp& other = add_qp(0x12);
  node->engine.modify_qp(other, {.state = QpState::rts, .send_psn = Psn{}, .timeout = 14});
  EXPECT_EQ(other.state(), QpState::rts);
  EXPECT_THAT(refusal_of([&] { User(*node, 2, 103); }), HasSubstr("SRQ number 0x2 is in use"));
}

}  // namespace
}  // namespace uroce::test
