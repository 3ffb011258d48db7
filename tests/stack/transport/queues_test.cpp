#include "story.hpp"

namespace uroce::test {
namespace {

class SharedReceives : public Story {
 protected:
  void supply(std::uint64_t first_id, std::uint64_t last_id) {
    for (std::uint64_t id = first_id; id <= last_id; ++id)
      EXPECT_EQ(srq->post({id, region->sge(id * 4096, 4096)}), PostResult::ok);
  }
  void receive_on(const Qp& target, Incoming incoming) {
    incoming.dest_qp = target.number();
    receive(incoming);
  }

  static constexpr std::uint32_t srq_id = 7;
  std::shared_ptr<transport::ReceiveQueue> srq =
      std::make_shared<transport::ReceiveQueue>(node->environment(), node->domain, 4, 1, srq_id);
  Qp& first = add_qp(0x31, srq);
  Qp& second = add_qp(0x32, srq);
};

TEST_F(SharedReceives, InterleavedMessagesKeepTheReceivesTheyBeganWith) {
  supply(1, 2);
  receive_on(first, packet(op::send_first, 0, mtu));
  receive_on(second, send_only(0));
  receive_on(first, packet(op::send_last, 1, 8));
  const std::vector<Completion> done = completions();
  ASSERT_THAT(done, ElementsAre(Completes(2), Completes(1)));
  EXPECT_EQ(done[0].qp, second.number());
  EXPECT_EQ(region->read(4096 + mtu, 8), pattern(8, 1));
}

TEST_F(SharedReceives, GiveNoCreditCountAndRunDryWithAnRnrNak) {
  supply(1, 1);
  receive_on(first, send_only(0));
  EXPECT_EQ(sent().at(0).syndrome, Syndrome::ack(Syndrome::unlimited_credits));
  receive_on(second, send_only(0));
  EXPECT_THAT(sent(), ElementsAre(IsRnrNak(0, 1)));
  EXPECT_EQ(first.post(ReceiveRequest{}), PostResult::unsupported);
}

TEST_F(SharedReceives, ReportTheLimitOnce) {
  supply(1, 4);
  srq->set_limit(3);
  receive_on(first, send_only(0));
  EXPECT_THAT(events(), IsEmpty());
  for (const std::uint32_t psn : {1, 2}) receive_on(first, send_only(psn));
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::srq_limit_reached, srq_id}));
  EXPECT_EQ(srq->limit(), 0U);
  EXPECT_THAT(refusal_of([&] { srq->set_limit(5); }), HasSubstr("must be from 0 to 4"));
}

TEST_F(SharedReceives, AFailingQpFlushesOnlyTheReceiveThatItHolds) {
  supply(1, 2);
  receive_on(first, packet(op::send_first, 0, mtu));
  node->engine.modify_qp(first, {.state = QpState::error});
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::last_receive_reached, first.number()}));
  receive_on(second, send_only(0));
  EXPECT_THAT(completions(), ElementsAre(Completes(1, Status::flushed), Completes(2)));
}

TEST_F(SharedReceives, KeepTheirOrderWhenResized) {
  supply(1, 4);
  receive_on(first, send_only(0));
  EXPECT_THAT(refusal_of([&] { srq->resize(2); }), HasSubstr("must be from 3"));
  srq->resize(5);
  supply(5, 6);
  EXPECT_EQ(srq->post({}), PostResult::queue_full);
  receive_on(first, send_only(1));
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
  EXPECT_EQ(region->read(2 * 4096, 8), pattern(8, 1));
}

class Completions : public Story {
 protected:
  std::size_t notifications() { return std::exchange(node->environment().notified_cqs, {}).size(); }
  void receive_send(bool solicited = false) {
    post_receives(1);
    Incoming send = send_only(next_psn_++);
    send.solicited = solicited;
    receive(send);
  }

 private:
  std::uint32_t next_psn_ = 0;
};

TEST_F(Completions, NotifyOncePerArming) {
  receive_send();
  node->cq->arm(false);
  EXPECT_EQ(notifications(), 0U);  // what the CQ holds already does not count
  receive_send();
  receive_send();
  EXPECT_THAT(node->environment().notified_cqs, ElementsAre(node->cq->id()));
}

TEST_F(Completions, ArmedForSolicitedOnesAlsoNotifyOfErrors) {
  node->cq->arm(true);
  receive_send();
  post({.solicited = true});
  receive(ack(0));
  EXPECT_EQ(notifications(), 0U);
  receive_send(true);
  EXPECT_EQ(notifications(), 1U);

  node->cq->arm(true);
  post_receives(1);
  move_to(QpState::error);
  EXPECT_EQ(notifications(), 1U);
}

TEST_F(Completions, TheWiderArmingWins) {
  node->cq->arm(false);
  node->cq->arm(true);
  receive_send();
  EXPECT_EQ(notifications(), 1U);
}

TEST_F(Completions, SurviveAResize) {
  node->cq->resize(2);
  receive_send();
  receive_send();
  EXPECT_THAT(refusal_of([&] { node->cq->resize(1); }), HasSubstr("must be from 2"));
  node->cq->resize(3);
  receive_send();
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2), Completes(3)));
}

TEST_F(Completions, KeepTheirTimestampsThroughAPurgeAndAResize) {
  transport::Cq& cq = *node->cq;
  cq.resize(4);
  cq.record_timestamps();
  cq.arm(false);
  const Time first = now;
  receive_send();
  EXPECT_EQ(notifications(), 1U);
  wait(1us);
  cq.emplace([] { return Completion{.qp = 0x99}; });
  for (int i = 0; i < 2; ++i) {
    wait(1us);
    receive_send();
  }
  cq.purge(0x99);
  cq.resize(9);
  std::vector<Time> times;
  for (Completion taken; !cq.empty(); cq.poll({&taken, 1})) times.push_back(cq.oldest_timestamp());
  EXPECT_THAT(times, ElementsAre(first, first + 2us, first + 3us));
  EXPECT_EQ(notifications(), 0U);
}

TEST_F(Completions, AnOverrunTakesTheQpDownAndTheLostMessageIsNotAcknowledged) {
  node->cq->resize(1);
  receive_send();
  receive_send();
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::cq_error, 1}, Event{EventKind::qp_fatal, own_qp}));
  EXPECT_EQ(qp->state(), QpState::error);
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1)));
  EXPECT_THAT(completions(), ElementsAre(Completes(1)));
}

TEST_F(Completions, AnOverrunBySendsTakesTheQpDownToo) {
  node->cq->resize(1);
  for (int i = 0; i < 4; ++i) post(Opcode::send);
  receive(nak(2, Nak::sequence));
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::cq_error, 1}, Event{EventKind::qp_fatal, own_qp}));
  EXPECT_THAT(sent(), SizeIs(4));
}

TEST_F(Completions, EventsThatNobodyTakesAreBounded) {
  transport::Environment& environment = node->environment();
  for (std::uint32_t i = 0; i <= transport::Environment::max_events; ++i) environment.raise(EventKind::qp_fatal, i);
  EXPECT_EQ(environment.events.front().source, 1U);
  EXPECT_EQ(counters().events_lost, 1U);
}

TEST_F(Completions, NotificationsThatNobodyTakesAreBounded) {
  for (std::uint32_t i = 0; i <= transport::Environment::max_events; ++i) {
    node->cq->arm(false);
    node->cq->emplace([] { return Completion{}; });
    node->completions();
  }
  EXPECT_EQ(node->environment().notified_cqs.size(), transport::Environment::max_events);
  EXPECT_EQ(counters().events_lost, 1U);
}

}  // namespace
}  // namespace uroce::test
