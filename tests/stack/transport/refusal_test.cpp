#include "story.hpp"

namespace uroce::test {
namespace {

/// Requests that take the responder down.
class Refusal : public Story {
 protected:
  void expect_failure(std::uint32_t psn, Nak code, Drop reason, const std::vector<Event>& raised) {
    EXPECT_THAT(sent(), ElementsAre(IsNak(psn, code)));
    EXPECT_THAT(drops(), ElementsAre(reason));
    EXPECT_EQ(events(), raised);
    EXPECT_EQ(qp->state(), QpState::error);
  }
  void expect_access_error(Drop reason, std::uint32_t psn = 0) {
    expect_failure(psn, Nak::remote_access, reason, {{EventKind::qp_access_error, own_qp}});
  }
  void expect_invalid_request(Drop reason, std::uint32_t psn = 0) {
    expect_failure(psn, Nak::invalid_request, reason, {{EventKind::qp_request_error, own_qp}});
  }

  /// Tries each operation that needs a key at the address that `aim` gives, on a new QP each.
  void expect_every_operation_refused(const std::function<RemoteAddress()>& aim, Drop reason) {
    for (const std::uint8_t opcode : {op::write_only, op::write_only_immediate, op::read_request, op::fetch_add,
                                      op::compare_swap, op::atomic_write, op::flush}) {
      SCOPED_TRACE(wire::opcode_name(opcode));
      start();
      post_receives(1);
      receive(aimed(opcode, 0, aim(), 8, wire::opcode_table[opcode].has_payload ? 8 : 0));
      reason == Drop::qp_access ? expect_invalid_request(reason) : expect_access_error(reason);
      EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::flushed)));
      EXPECT_TRUE(region->untouched());
    }
  }
};

TEST_F(Refusal, AWrongKey) {
  expect_every_operation_refused([&] { return RemoteAddress{here().address, here().rkey ^ 1}; }, Drop::bad_rkey);
}

TEST_F(Refusal, ADeregisteredKey) {
  const auto aim = [&] {
    region->deregister();
    return here();
  };
  expect_every_operation_refused(aim, Drop::bad_rkey);
}

TEST_F(Refusal, AKeyOfAnotherDomain) {
  const auto aim = [&] {
    node->keys().change_region(region->grant(), node->keys().new_domain(), region->bytes(), region_access,
                               region_options);
    return here();
  };
  expect_every_operation_refused(aim, Drop::bad_rkey);
}

TEST_F(Refusal, AnAddressOutsideTheRegion) {
  expect_every_operation_refused([&] { return here(-8); }, Drop::bad_address);
  expect_every_operation_refused([&] { return here(region_bytes); }, Drop::bad_address);
  expect_every_operation_refused([&] { return RemoteAddress{~std::uint64_t{7}, here().rkey}; }, Drop::bad_address);
}

TEST_F(Refusal, ARightThatTheRegionLacks) {
  region_access = Access::local_write;
  expect_every_operation_refused([&] { return here(); }, Drop::region_access);
}

TEST_F(Refusal, ARightThatTheQpLacks) {
  attributes.access = Access::none;
  expect_every_operation_refused([&] { return here(); }, Drop::qp_access);
}

TEST_F(Refusal, AWriteWhoseLastByteWouldOverrunChangesNothing) {
  receive(aimed(op::write_first, 0, here(region_bytes - 2 * mtu), 2 * mtu + 1, mtu));
  EXPECT_THAT(last_drop(), HasSubstr("it reaches 2049 bytes, and the region has 2048"));
  expect_access_error(Drop::past_region_end);
  EXPECT_TRUE(region->untouched());
}

TEST_F(Refusal, AReadPastTheEndSendsNoData) {
  receive(read_request(0, here(1), region_bytes));
  expect_access_error(Drop::past_region_end);
}

TEST_F(Refusal, DeregistrationStopsAWriteInProgress) {
  receive(aimed(op::write_first, 0, here(), mtu + 8, mtu));
  const std::uint64_t before = region->word(mtu);
  region->deregister();
  receive(packet(op::write_last, 1, 8));
  expect_access_error(Drop::bad_rkey, 1);
  EXPECT_EQ(region->word(mtu), before);
}

TEST_F(Refusal, DeregistrationStopsAReadInProgress) {
  link.arriving.push_back(frame_of(read_request(0, here(), 40 * mtu)));
  node->engine.poll(now);
  region->deregister();
  const std::vector<Seen> answers = sent();
  ASSERT_THAT(answers, SizeIs(Link::max_burst + 1));
  EXPECT_THAT(answers.back(), IsNak(Link::max_burst, Nak::remote_access));
  EXPECT_EQ(qp->state(), QpState::error);
}

TEST_F(Refusal, TheNakFollowsEarlierAnswersAndNothingLaterIsExecuted) {
  receive_burst({read_request(0, here()), write_only(1, {1, 1}), write_only(1, here()), write_only(2, here())});
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 0), IsNak(1, Nak::remote_access)));
  EXPECT_TRUE(region->untouched());
}

TEST_F(Refusal, AMiddleWithNoFirst) {
  post_receives(1);
  receive(packet(op::send_middle, 0, mtu));
  expect_invalid_request(Drop::opcode_order);
}

TEST_F(Refusal, AnythingElseInsideAMessage) {
  for (const Incoming& intruder : {send_only(1), packet(op::send_first, 1, mtu), packet(op::write_last, 1, 8),
                                   read_request(1, far), fetch_add(1, far)}) {
    start();
    post_receives(2);
    receive_burst({packet(op::send_first, 0, mtu), intruder});
    expect_invalid_request(Drop::opcode_order, 1);
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::flushed), Completes(2, Status::flushed)));
  }
}

TEST_F(Refusal, AnotherPathMtuIsNamedWithOurs) {
  receive(aimed(op::write_first, 0, here(), 8192, 4096));
  EXPECT_EQ(last_drop(),
            "dropped RC WRITE First from 192.0.2.2 to QP 0x11: 4096 bytes of payload, but the QP's path MTU is 1024");
  expect_invalid_request(Drop::mtu_mismatch);
}

TEST_F(Refusal, APayloadThatDoesNotFitItsPlaceInTheMessage) {
  for (const Incoming& second :
       {packet(op::send_middle, 1, mtu - 4), packet(op::send_last, 1, 0), packet(op::send_last, 1, mtu + 1)}) {
    start();
    post_receives(1);
    receive_burst({packet(op::send_first, 0, mtu), second});
    expect_invalid_request(Drop::mtu_mismatch, 1);
  }
}

TEST_F(Refusal, ALengthThatThePayloadOrTheProtocolContradicts) {
  const std::uint32_t too_long = wire::max_message_bytes + 1;
  for (const Incoming& request :
       {aimed(op::write_only, 0, here(), 8, 9), aimed(op::write_only, 0, here(), 9, 8),
        aimed(op::write_first, 0, here(), mtu, mtu), aimed(op::write_first, 0, here(), too_long, mtu),
        read_request(0, here(), too_long), aimed(op::atomic_write, 0, here(), 8, 4),
        aimed(op::atomic_write, 0, here(), 16, 8)}) {
    start();
    receive(request);
    expect_invalid_request(Drop::length_mismatch);
    EXPECT_TRUE(region->untouched());
  }
}

TEST_F(Refusal, AMisalignedAtomic) {
  receive(fetch_add(0, here(4)));
  expect_invalid_request(Drop::misaligned_atomic);

  start();
  receive(fetch_add(0, {here(4).address, here().rkey + 1}));  // it wins over a bad key
  expect_invalid_request(Drop::misaligned_atomic);

  region_options.address = 0x10004;  // aligned as the peer names it, but not in memory
  start();
  receive(fetch_add(0, here(4)));
  expect_invalid_request(Drop::misaligned_atomic);
  EXPECT_TRUE(region->untouched());
}

TEST_F(Refusal, MoreReadsThanWereAgreed) {
  attributes.max_dest_rd_atomic = 1;
  start();
  receive_burst({read_request(0, here()), read_request(1, here())});
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 0), IsNak(1, Nak::invalid_request)));
  EXPECT_THAT(drops(), ElementsAre(Drop::too_many_reads));

  attributes.max_dest_rd_atomic = 0;
  start();
  receive(fetch_add(0, here()));
  expect_invalid_request(Drop::too_many_reads);
}

TEST_F(Refusal, AReceiveThatIsTooSmall) {
  post_receives(2, 7);
  receive(send_only(0, 8));
  expect_failure(0, Nak::invalid_request, Drop::receive_too_small, {});
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_length_error), Completes(2, Status::flushed)));
  EXPECT_EQ(counters().resp_cqe_error, 2U);
  EXPECT_TRUE(region->untouched());
}

TEST_F(Refusal, AReceiveWithABadKeyRangeOrRight) {
  for (int flaw = 0; flaw < 3; ++flaw) {
    region_access = flaw == 2 ? Access::none : Access::local_write;
    start();
    Sge sge = region->sge(flaw == 1 ? region_bytes - 63 : 0, 64);
    if (flaw == 0) ++sge.lkey;
    qp->post(ReceiveRequest{1, sge});
    receive(send_only(0));
    expect_failure(0, Nak::remote_operation, Drop::bad_lkey, {});
    EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::local_protection_error)));
    EXPECT_TRUE(region->untouched());
  }
}

}  // namespace
}  // namespace uroce::test
