#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

using Timeouts = Verbs;

/// It compares two QPs with each other, and neither with a clock.
TEST_F(Timeouts, ThatAreShortEndFirstWhenThePeerIsGone) {
  const auto write_to_nobody = [&](std::uint8_t timeout, std::uint8_t retries) {
    ibv_qp* qp = make_qp(usual_qp());
    ibv_qp* peer = make_qp(usual_qp());
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      ibv_qp_attr attr = attributes_for(state, peer->qp_num);
      attr.timeout = timeout;
      attr.retry_cnt = retries;
      EXPECT_EQ(ibv_modify_qp(qp, &attr, mask_for(state)), 0);
    }
    EXPECT_EQ(ibv_destroy_qp(peer), 0);
    EXPECT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), 0);
    return qp->qp_num;
  };
  write_to_nobody(18, 0);                                 // a second
  const std::uint32_t impatient = write_to_nobody(8, 7);  // eight times a millisecond
  const ibv_wc first = next_completion(cq);
  EXPECT_EQ(first.status, IBV_WC_RETRY_EXC_ERR);
  EXPECT_EQ(first.qp_num, impatient);
}

}  // namespace
}  // namespace uroce::verbs_test
