// A link on which one poll moves several bursts.
#include "story.hpp"

namespace uroce::test {
namespace {

class SeveralBursts : public Story {
 protected:
  SeveralBursts() { link.bursts = 4; }
};

TEST_F(SeveralBursts, LeaveInOnePoll) {
  post(Opcode::write, 64 * mtu);
  node->engine.poll(now);
  EXPECT_THAT(link.sent, SizeIs(64));
  EXPECT_FALSE(link.holds_frames);
}

TEST_F(SeveralBursts, GetOneAck) {
  for (std::uint32_t psn = 0; psn < 100; ++psn) link.arriving.push_back(frame_of(write_only(psn, here())));
  EXPECT_THAT(sent(), ElementsAre(IsAck(99, 100)));
}

TEST_F(SeveralBursts, AreNotHeldBackForAQpThatHasNothingToSend) {
  add_qp(0x12);
  post(Opcode::write, Link::max_burst * mtu);
  Incoming for_idle_qp = ack(0xFFFFFF);
  for_idle_qp.dest_qp = 0x12;
  link.arriving.push_back(frame_of(for_idle_qp));
  node->engine.poll(now);
  EXPECT_THAT(link.sent, SizeIs(Link::max_burst));
  EXPECT_FALSE(link.holds_frames);
}

}  // namespace
}  // namespace uroce::test
