// The peer is a ConnectX that was given the same READ depths. Linux's mlx5 driver keeps only their logarithms, which
// some versions round down and others up.
#include <bit>

#include "story.hpp"

namespace uroce::test {
namespace {

class ConnectxDepth : public Story, public testing::WithParamInterface<unsigned> {
 protected:
  ConnectxDepth() {
    attributes.max_rd_atomic = attributes.max_dest_rd_atomic = GetParam();
    start();
  }
};

TEST_P(ConnectxDepth, IsNotOverrunIfItRoundsDown) {
  const unsigned serves = std::bit_floor(GetParam());
  for (unsigned request = 0; request < 2 * serves; ++request) post(Opcode::read);
  EXPECT_THAT(sent(), SizeIs(serves));
  receive(packet(op::read_response_only, 0, 8));
  EXPECT_THAT(sent_psns(), ElementsAre(serves));
}

TEST_P(ConnectxDepth, IsServedIfItRoundsUpEvenWhenAllAnswersAreLost) {
  std::vector<Incoming> requests;
  requests.reserve(std::bit_ceil(GetParam()));
  for (unsigned psn = 0; psn < std::bit_ceil(GetParam()); ++psn) requests.push_back(fetch_add(psn, here()));
  region->set_word(0, 0);
  for (int copy = 0; copy < 2; ++copy) {
    receive_burst(requests);
    const std::vector<Seen> answers = sent();
    ASSERT_THAT(answers, SizeIs(requests.size()));
    for (unsigned psn = 0; psn < answers.size(); ++psn) EXPECT_THAT(answers[psn], IsAtomicAck(psn, psn));
  }
  EXPECT_THAT(drops(), IsEmpty());
}

INSTANTIATE_TEST_SUITE_P(Each, ConnectxDepth, testing::Values(1, 3, 5, 12, 15, 16));

}  // namespace
}  // namespace uroce::test
