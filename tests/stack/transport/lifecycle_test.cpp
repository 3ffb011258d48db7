#include "story.hpp"

namespace uroce::test {
namespace {

using enum QpState;

class Lifecycle : public Story {
 protected:
  void start_in(QpState state) {
    attributes.state = std::min(state, rts);
    start();
    if (state > rts) move_to(state);
  }
  std::string refusal(const QpChange& change) {
    return refusal_of([&] { node->engine.modify_qp(*qp, change); });
  }
  PostResult try_post(const SendRequest& request) { return node->engine.post(*qp, request); }
};

TEST_F(Lifecycle, AllowsExactlyTheTransitionsOfVerbs) {
  const std::map<QpState, std::vector<QpState>> allowed{
      {reset, {reset, init}},          {init, {reset, init, rtr, error}}, {rtr, {reset, rts, error}},
      {rts, {reset, rts, sqd, error}}, {sqd, {reset, rts, sqd, error}},   {error, {reset, error}}};
  for (const auto& [from, targets] : allowed) {
    std::vector<QpState> reached;
    for (const QpState to : {reset, init, rtr, rts, sqd, sqe, error}) {
      start_in(from);
      const bool accepted = refusal(to > from ? step_to(to, type, attributes) : QpChange{.state = to}) == "accepted";
      EXPECT_EQ(qp->state(), accepted ? to : from);
      if (accepted) reached.push_back(to);
    }
    EXPECT_EQ(reached, targets) << "from " << name_of(from);
  }
}

TEST_F(Lifecycle, NamesAMissingOrForbiddenAttribute) {
  start_in(init);
  QpChange change = step_to(rtr, type, attributes);
  change.dest_qp.reset();
  EXPECT_EQ(refusal(change), "cannot move the RC QP from INIT to RTR: dest_qp must be given");
  change.dest_qp = peer_qp;
  change.qkey = 1;
  EXPECT_THAT(refusal(change), HasSubstr("qkey cannot be given"));
  change.qkey.reset();
  change.min_rnr_timer = 32;
  EXPECT_THAT(refusal(change), HasSubstr("min_rnr_timer is 32, but must be from 0 to 31"));
  EXPECT_EQ(qp->attributes().dest_qp, 0U);
}

TEST_F(Lifecycle, RefusesAPathThatCannotWork) {
  link.ethernet_mtu = 1500;
  start_in(init);
  const auto refusal_with = [&](const std::function<void(QpAttributes&)>& spoil) {
    QpAttributes spoiled = attributes;
    spoil(spoiled);
    return refusal(step_to(rtr, type, spoiled));
  };
  EXPECT_THAT(refusal_with([](QpAttributes& a) { a.path_mtu = 4096; }),
              HasSubstr("a path MTU of 4096 needs a link MTU of 4192, but the link's is 1500"));
  EXPECT_THAT(refusal_with([](QpAttributes& a) { a.path_mtu = 1000; }), HasSubstr("1000 is not a path MTU"));
  EXPECT_THAT(refusal_with([](QpAttributes& a) { a.path.destination = {}; }), HasSubstr("from 192.0.2.1 to ::"));
  EXPECT_THAT(refusal_with([](QpAttributes& a) { a.path.destination = ipv6_path().destination; }),
              HasSubstr("from 192.0.2.1 to 2001:db8::2: one is IPv4 and the other IPv6"));
  EXPECT_THAT(refusal_with([](QpAttributes& a) { a.path = reversed(a.path); }), HasSubstr("not an address of this"));
  EXPECT_THAT(refusal_with([](QpAttributes& a) { a.path.link = 1; }), HasSubstr("the path's link is 1"));
}

TEST_F(Lifecycle, RefusesAQpThatCannotBeMade) {
  EXPECT_THAT(refusal_of([&] { node->create_qp(own_qp); }), HasSubstr("0x11 is in use"));
  for (const std::uint32_t number : {0U, wire::cm_qp, wire::multicast_qp, 1U << 24})
    EXPECT_THAT(refusal_of([&] { node->create_qp(number); }), HasSubstr("the QP number is"));
  EXPECT_THAT(refusal_of([&] { node->create_qp(2, type, {.send_sges = 33}); }), HasSubstr("SGEs in a send is 33"));
  EXPECT_THAT(refusal_of([&] { node->engine.create_qp({.number = 2}); }), HasSubstr("needs a CQ"));
  EXPECT_EQ(node->engine.qp_count(), 1U);
}

TEST_F(Lifecycle, RefusesALinkTooSmallForAnyPathMtu) {
  ScriptedLink narrow;
  narrow.ethernet_mtu = 300;
  EXPECT_THAT(refusal_of([&] { node->engine.add_link(narrow, {}); }), HasSubstr("the link's MTU is 300"));
  EXPECT_EQ(node->engine.link_count(), 1U);
}

TEST_F(Lifecycle, TakesReceivesFromInitAndSendsFromRts) {
  start_in(reset);
  EXPECT_EQ(qp->post(ReceiveRequest{}), PostResult::wrong_state);
  start_in(init);
  EXPECT_EQ(qp->post(ReceiveRequest{}), PostResult::ok);
  start_in(rtr);
  EXPECT_EQ(try_post({}), PostResult::wrong_state);
  move_to(error);
  EXPECT_EQ(try_post({}), PostResult::wrong_state);  // only a QP that has been in RTS flushes new sends
  start_in(rts);
  move_to(reset);
  EXPECT_EQ(try_post({.local = region->sge(0, 8)}), PostResult::wrong_state);
}

TEST_F(Lifecycle, AMessageOver2GibFailsInItsTurn) {
  const std::array sges{region->sge(0, wire::max_message_bytes), region->sge(0, 1)};
  post(Opcode::write);
  post({.local = std::span<const Sge>(sges)});
  EXPECT_THAT(sent_psns(), ElementsAre(0));
  receive(ack(0));
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2, Status::local_length_error)));
  EXPECT_EQ(qp->state(), error);
}

TEST_F(Lifecycle, SaysWhyARequestCannotBePosted) {
  capacity = {.send_depth = 1, .receive_depth = 1, .send_sges = 2, .receive_sges = 1, .inline_bytes = 8};
  start();
  const std::array<Sge, 3> three{};
  EXPECT_EQ(try_post({.local = std::span<const Sge>(three)}), PostResult::too_many_sges);
  EXPECT_EQ(try_post({.inline_data = pattern(9)}), PostResult::inline_too_long);
  EXPECT_EQ(try_post({.opcode = Opcode::read, .inline_data = pattern(8)}), PostResult::unsupported);
  EXPECT_EQ(try_post({.opcode = Opcode::receive}), PostResult::unsupported);
  EXPECT_EQ(try_post({.opcode = Opcode::bind_window}), PostResult::bad_target);
  EXPECT_EQ(try_post({}), PostResult::ok);
  EXPECT_EQ(try_post({}), PostResult::queue_full);
  // A full queue wins over all but an unknown opcode.
  EXPECT_EQ(try_post({.local = std::span<const Sge>(three)}), PostResult::queue_full);
  EXPECT_EQ(try_post({.opcode = Opcode::receive}), PostResult::unsupported);
  EXPECT_THAT(sent_psns(), ElementsAre(0));

  EXPECT_EQ(qp->post(ReceiveRequest{1, std::span<const Sge>(three)}), PostResult::too_many_sges);
  post_receives(1);
  EXPECT_EQ(qp->post(ReceiveRequest{}), PostResult::queue_full);
  EXPECT_EQ(qp->post(ReceiveRequest{1, std::span<const Sge>(three)}), PostResult::queue_full);
}

TEST_F(Lifecycle, StartsAMessageOfExactly2Gib) {
  // The engine reads only as far as the window, so the region may claim more memory than it has.
  settings.qp_window_bytes = 8192;
  start();
  const MutableBytes claimed(region->bytes().data(), wire::max_message_bytes);
  node->keys().change_region(region->grant(), node->domain, claimed, region_access, region_options);
  post(Opcode::write, wire::max_message_bytes);
  EXPECT_EQ(sent().at(0).length, wire::max_message_bytes);
  receive(aimed(op::write_first, 0, here(), wire::max_message_bytes, mtu));
  EXPECT_THAT(drops(), IsEmpty());
}

TEST_F(Lifecycle, RespondsInRtrAndReportsTheFirstPacket) {
  start_in(rtr);
  receive(ack(0));
  EXPECT_THAT(drops(), ElementsAre(Drop::wrong_qp_state));
  receive(write_only(0, here()));
  receive(write_only(1, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1), IsAck(1, 2)));
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::communication_established, own_qp}));
}

TEST_F(Lifecycle, FlushesWhatRemainsAndWhatComesLater) {
  post({.signaled = false});
  post_receives(2);
  receive(packet(op::send_first, 0, mtu));
  sent();
  move_to(error);
  EXPECT_THAT(completions(),
              ElementsAre(Completes(1, Status::flushed), Completes(1, Status::flushed), Completes(2, Status::flushed)));
  post(Opcode::read);
  post_receives(1);
  EXPECT_THAT(completions(), ElementsAre(Completes(2, Status::flushed), Completes(3, Status::flushed)));
  wait(1s);
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_THAT(events(), IsEmpty());
}

TEST_F(Lifecycle, ResetForgetsEverythingWithoutCompletions) {
  post(Opcode::read, 2 * mtu);
  post_receives(1);
  receive_burst({write_only(0, here()), packet(op::send_first, 1, mtu)});
  move_to(reset);
  sent();
  attributes.send_psn = attributes.receive_psn = Psn(500);
  node->bring_up(*qp, attributes);
  wait(1s);
  post(Opcode::send);
  receive_burst({write_only(500, here()), ack(500)});
  receive(send_only(501));
  EXPECT_THAT(sent(), ElementsAre(Is(op::send_only, 500), IsAck(500, 1), IsRnrNak(501, 1)));
  EXPECT_THAT(completions(), ElementsAre(Completes(2)));
}

TEST_F(Lifecycle, AcknowledgesWhatItDeliveredBeforeItCloses) {
  const std::vector<std::function<void()>> ways{[&] { move_to(error); }, [&] { move_to(reset); },
                                                [&] { node->engine.destroy_qp(*qp); }};
  for (const auto& close : ways) {
    for (const bool busy : {false, true}) {
      start();
      link.arriving.push_back(frame_of(write_only(0, here())));
      node->engine.receive(now);
      link.full = busy;
      close();
      EXPECT_THAT(link.sent, SizeIs(busy ? 0 : 1));  // at once if it can, for the engine may never be polled again
      link.full = false;
      EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1)));
    }
  }
}

TEST_F(Lifecycle, ADestroyedQpLeavesNoTimerOrWorkBehind) {
  post(Opcode::send);
  sent();
  post(Opcode::send);
  node->engine.destroy_qp(*qp);
  wait(1s);
  receive(ack(0));
  EXPECT_THAT(sent(), IsEmpty());
  EXPECT_THAT(drops(), ElementsAre(Drop::unknown_qp));
  EXPECT_EQ(node->engine.poll(now), never);
}

TEST_F(Lifecycle, DrainingFinishesWhatHasBegunAndHoldsTheRest) {
  post(Opcode::write, 40 * mtu);
  post(Opcode::send);
  node->engine.poll(now);
  move_to(sqd);
  post(Opcode::send);
  EXPECT_THAT(sent(), SizeIs(40));
  receive(nak(39, Nak::sequence));
  EXPECT_THAT(sent_psns(), ElementsAre(39));
  EXPECT_THAT(events(), IsEmpty());
  receive(ack(39));
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::send_queue_drained, own_qp}));

  receive(write_only(0, here()));
  EXPECT_THAT(sent(), ElementsAre(IsAck(0, 1)));  // the responder keeps working
  move_to(rts);
  EXPECT_THAT(sent_psns(), ElementsAre(40, 41));
}

TEST_F(Lifecycle, ADrainedQpTakesANewPathAndTimeout) {
  move_to(sqd);
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::send_queue_drained, own_qp}));
  Path path = attributes.path;
  path.traffic_class = 104;
  node->engine.modify_qp(*qp, {.path = path, .timeout = 1});
  move_to(rts);
  post(Opcode::send);
  wait(9us);
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, SizeIs(2));
  EXPECT_EQ(frames[0].path.traffic_class, 104 | wire::ecn_capable);
}

}  // namespace
}  // namespace uroce::test
