// Queues fill, and CQs notify, as on a ConnectX.
#include <poll.h>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

class Queues : public Verbs {
 protected:
  static int count_until_full(auto&& post_one) {
    int count = 0;
    int error = 0;
    while (count < 100 && (error = post_one()) == 0) ++count;
    EXPECT_EQ(error, ENOMEM);
    return count;
  }
  int fill_with_writes(ibv_qp* qp) {
    return count_until_full([&] { return post(qp, request(IBV_WR_RDMA_WRITE)); });
  }
  int fill_with_receives(ibv_qp* qp) {
    return count_until_full([&] { return post_receive(qp); });
  }

  /// Its receives complete on `receive_cq`, which has `channel`.
  ibv_qp* receiving_qp(ibv_srq* srq = nullptr) {
    ibv_qp_init_attr asked = usual_qp();
    asked.recv_cq = receive_cq;
    asked.srq = srq;
    return looped_qp(asked);
  }
  void send_one(ibv_qp* qp, unsigned flags = 0) {
    ibv_send_wr wr = request(IBV_WR_SEND);
    wr.send_flags = flags;
    ASSERT_EQ(post(qp, wr), 0);
    ASSERT_EQ(next_completion(cq).status, IBV_WC_SUCCESS);
  }
  bool arming_notifies(int solicited_only) {
    EXPECT_EQ(ibv_req_notify_cq(receive_cq, solicited_only), 0);
    return takes_event();
  }
  bool takes_event() {
    if (pollfd readable{channel->fd, POLLIN, 0}; poll(&readable, 1, 0) == 0) return false;
    ibv_cq* notified = nullptr;
    void* unused = nullptr;
    EXPECT_EQ(ibv_get_cq_event(channel, &notified, &unused), 0);
    ibv_ack_cq_events(notified, 1);
    return true;
  }
  void TearDown() override {
    Verbs::TearDown();
    EXPECT_EQ(ibv_destroy_comp_channel(channel), 0);
  }

  ibv_comp_channel* channel = ibv_create_comp_channel(context);
  ibv_cq* receive_cq = ibv_create_cq(context, 64, nullptr, channel, 0);
};

TEST_F(Queues, ASendKeepsItsSlotUntilItsCompletionIsPolled) {
  ibv_qp* qp = looped_qp(usual_qp());
  EXPECT_EQ(fill_with_writes(qp), 4);
  next_completion(cq);
  EXPECT_EQ(fill_with_writes(qp), 1);
  ASSERT_EQ(move(qp, IBV_QPS_RESET), 0);
  join(qp, qp);
  EXPECT_EQ(fill_with_writes(qp), 4);
}

TEST_F(Queues, ACompletionFreesTheUnsignalledSendsBeforeIt) {
  ibv_qp_init_attr asked = usual_qp();
  asked.sq_sig_all = 0;
  ibv_qp* qp = looped_qp(asked);
  for (const unsigned flags : {0U, 0U, unsigned{IBV_SEND_SIGNALED}, 0U}) {
    ibv_send_wr wr = request(IBV_WR_RDMA_WRITE);
    wr.send_flags = flags;
    ASSERT_EQ(post(qp, wr), 0);
  }
  EXPECT_EQ(fill_with_writes(qp), 0);
  next_completion(cq);
  EXPECT_EQ(fill_with_writes(qp), 3);
}

TEST_F(Queues, AReceiveKeepsItsSlotUntilItsCompletionIsPolled) {
  ibv_srq_init_attr shared{nullptr, {4, 1, 0}};
  for (ibv_srq* srq : {static_cast<ibv_srq*>(nullptr), ibv_create_srq(pd, &shared)}) {
    ibv_qp* qp = receiving_qp(srq);
    EXPECT_EQ(fill_with_receives(qp), srq != nullptr ? 7 : 4);
    send_one(qp);
    EXPECT_EQ(fill_with_receives(qp), 0);
    next_completion(receive_cq);
    EXPECT_EQ(fill_with_receives(qp), 1);
  }
}

TEST_F(Queues, AQpThatIsDestroyedGivesItsSlotsBackToTheSrq) {
  ibv_srq_init_attr shared{nullptr, {4, 1, 0}};
  ibv_srq* srq = ibv_create_srq(pd, &shared);
  ibv_qp* qp = receiving_qp(srq);
  fill_with_receives(qp);
  send_one(qp);
  send_one(qp);
  ASSERT_EQ(ibv_destroy_qp(qp), 0);
  EXPECT_EQ(fill_with_receives(receiving_qp(srq)), 2);
}

TEST_F(Queues, ACqThatOverrunsSaysSo) {
  ibv_qp_init_attr asked = usual_qp();
  asked.send_cq = ibv_create_cq(context, 1, nullptr, nullptr, 0);
  ibv_qp* qp = looped_qp(asked);
  for (int count = 0; count <= asked.send_cq->cqe; ++count) ASSERT_EQ(post(qp, request(IBV_WR_RDMA_WRITE)), 0);
  EXPECT_EQ(next_async_event(), IBV_EVENT_CQ_ERR);
  EXPECT_EQ(next_async_event(), IBV_EVENT_QP_FATAL);
}

TEST_F(Queues, ArmingNotifiesOfACompletionThatWaits) {
  ibv_qp* qp = receiving_qp();
  fill_with_receives(qp);
  send_one(qp);
  EXPECT_FALSE(takes_event());
  EXPECT_TRUE(arming_notifies(0));
  next_completion(receive_cq);
  EXPECT_FALSE(arming_notifies(0));
}

TEST_F(Queues, ArmingForSolicitedCompletionsIgnoresOthersThatWait) {
  ibv_qp* qp = receiving_qp();
  fill_with_receives(qp);
  send_one(qp);
  EXPECT_FALSE(arming_notifies(1));
  send_one(qp, IBV_SEND_SOLICITED);
  EXPECT_TRUE(takes_event());
  send_one(qp, IBV_SEND_SOLICITED);
  EXPECT_TRUE(arming_notifies(1));
}

TEST_F(Queues, ArmingDoesNotNotifyOfACompletionTwice) {
  ibv_qp* qp = receiving_qp();
  fill_with_receives(qp);
  send_one(qp);
  EXPECT_TRUE(arming_notifies(0));
  EXPECT_FALSE(arming_notifies(0));
  send_one(qp);
  EXPECT_TRUE(takes_event());
}

}  // namespace
}  // namespace uroce::verbs_test
