#include "story.hpp"

namespace uroce::test {
namespace {

/// The region is persistent memory, and the test decides when a range is durable.
class Flush : public Story {
 protected:
  Flush() {
    region_options.persist = [this](MutableBytes range, FlushTicket ticket) {
      ranges.emplace_back(range.data() - region->bytes().data(), range.size());
      tickets.push_back(ticket);
    };
    start();
  }

  Incoming persist(std::uint32_t psn) { return flush_request(psn, here(64), 100, wire::flush_persistent); }
  Incoming atomic_write(std::uint32_t psn, std::uint64_t value) {
    Incoming made = aimed(op::atomic_write, psn, here(), 8, 8);
    store(made.payload.data(), value);
    return made;
  }
  void finish(std::size_t index, bool durable = true) { node->engine.finish_flush(tickets.at(index), durable); }

  using Range = std::pair<std::size_t, std::size_t>;
  std::vector<Range> ranges;
  std::vector<FlushTicket> tickets;
};

TEST_F(Flush, IsSentWithItsTypeAndScopeAndCompletedByAnEmptyReadResponse) {
  post({.opcode = Opcode::flush, .remote = far, .flush = {.length = 5000}});
  post({.opcode = Opcode::flush, .remote = far, .flush = {.persistent = true, .whole_region = true}});
  const std::vector<Seen> frames = sent();
  ASSERT_THAT(frames, ElementsAre(Is(op::flush, 0), Is(op::flush, 1)));
  EXPECT_EQ(frames[0].length, 5000U);
  EXPECT_EQ(frames[0].flush, 0x01);
  EXPECT_EQ(frames[1].flush, 0x12);
  receive_burst({packet(op::read_response_only, 0), packet(op::read_response_only, 1)});
  EXPECT_THAT(completions(), ElementsAre(Completes(1), Completes(2)));
}

TEST_F(Flush, ForVisibilityIsAnsweredAtOnce) {
  receive(flush_request(0, here(), 100, wire::flush_global));
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 0, {})));
  EXPECT_THAT(tickets, IsEmpty());
}

TEST_F(Flush, HoldsBackLaterAnswersUntilItIsDurable) {
  receive_burst({persist(0), flush_request(1, here(5), 0, wire::flush_persistent | wire::flush_whole_region),
                 write_only(2, here())});
  EXPECT_THAT(ranges, ElementsAre(Range{64, 100}, Range{0, region_bytes}));
  receive(persist(0));
  finish(1);
  EXPECT_THAT(sent(), IsEmpty());
  finish(0);
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 0), Is(op::read_response_only, 1), IsAck(2, 3)));
  EXPECT_THAT(tickets, SizeIs(2));  // the duplicate started nothing
}

TEST_F(Flush, HoldsBackAtomicsWhichThenRunInOrder) {
  receive_burst({persist(0), atomic_write(1, 40), fetch_add(2, here(), 2)});
  EXPECT_TRUE(region->untouched());  // a commit record must not appear before its data is safe
  finish(0);
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 0), Is(op::read_response_only, 1), IsAtomicAck(2, 40)));
  receive_burst({atomic_write(1, 40), fetch_add(2, here(), 2)});
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 1, {}), IsAtomicAck(2, 40)));
  EXPECT_EQ(region->word(0), 42U);
}

TEST_F(Flush, ThatFailsIsNakedAndTheAtomicWriteBehindItNeverHappens) {
  receive_burst({persist(0), atomic_write(1, 1)});
  finish(0, false);
  EXPECT_THAT(sent(), ElementsAre(IsNak(0, Nak::remote_operation)));
  EXPECT_THAT(events(), ElementsAre(Event{EventKind::qp_fatal, own_qp}));
  EXPECT_TRUE(region->untouched());
}

TEST_F(Flush, AHeldAtomicWriteRespectsDeregistration) {
  receive_burst({persist(0), atomic_write(1, 1)});
  region->deregister();
  finish(0);
  EXPECT_THAT(sent(), ElementsAre(Is(op::read_response_only, 0), IsNak(1, Nak::remote_access)));
  EXPECT_TRUE(region->untouched());
}

TEST_F(Flush, IgnoresATicketOfAnEarlierConnection) {
  receive(persist(0));
  move_to(QpState::reset);
  node->bring_up(*qp, attributes);
  receive(persist(0));
  finish(0);
  EXPECT_THAT(sent(), IsEmpty());

  node->engine.destroy_qp(*qp);
  finish(1);
  add_qp(own_qp);
  receive(persist(0));
  finish(0);
  finish(1);
  EXPECT_THAT(sent(), IsEmpty());
  finish(2);
  EXPECT_THAT(sent(), SizeIs(1));
}

}  // namespace
}  // namespace uroce::test
