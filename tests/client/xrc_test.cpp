#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include <tuple>

#include "verbs_rig.hpp"

namespace uroce::verbs_test {
namespace {

class Xrc : public Verbs {
 protected:
  ibv_xrcd* open_domain(int file = -1, int flags = O_CREAT) const {
    ibv_xrcd_init_attr asked{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, file, flags};
    return ibv_open_xrcd(context, &asked);
  }
  ibv_srq* make_srq(ibv_xrcd* domain, ibv_cq* completing) const {
    constexpr std::uint32_t given =
        IBV_SRQ_INIT_ATTR_TYPE | IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_XRCD | IBV_SRQ_INIT_ATTR_CQ;
    ibv_srq_init_attr_ex asked{nullptr, {1, 1, 0}, given, IBV_SRQT_XRC, pd, domain, completing, {}};
    return ibv_create_srq_ex(context, &asked);
  }
  ibv_qp* make_target(ibv_xrcd* domain) const {
    ibv_qp_init_attr_ex asked{};
    asked.qp_type = IBV_QPT_XRC_RECV;
    asked.comp_mask = IBV_QP_INIT_ATTR_XRCD;
    asked.xrcd = domain;
    return ibv_create_qp_ex(context, &asked);
  }
  ibv_qp* open_target(ibv_xrcd* domain, std::uint32_t number) const {
    ibv_qp_open_attr asked{IBV_QP_OPEN_ATTR_NUM | IBV_QP_OPEN_ATTR_XRCD | IBV_QP_OPEN_ATTR_TYPE, number, domain,
                           nullptr, IBV_QPT_XRC_RECV};
    return ibv_open_qp(context, &asked);
  }
  int give_receive(ibv_srq* srq, std::uint64_t id) const {
    ibv_sge room{address(64), 64, mr->lkey};
    ibv_recv_wr wr{id, nullptr, &room, 1};
    ibv_recv_wr* bad = nullptr;
    return ibv_post_srq_recv(srq, &wr, &bad);
  }
  ibv_wc_status send_to(ibv_srq* srq) {
    ibv_send_wr wr = request(IBV_WR_SEND);
    EXPECT_EQ(ibv_get_srq_num(srq, &wr.qp_type.xrc.remote_srqn), 0);
    EXPECT_EQ(post(sender, wr), 0);
    return next_completion(cq).status;
  }
  ibv_cq* make_cq() const { return ibv_create_cq(context, 4, nullptr, nullptr, 0); }

  void SetUp() override { join(sender, target); }

  ibv_xrcd* xrcd = open_domain();
  ibv_qp* sender = make_qp(usual_qp(IBV_QPT_XRC_SEND));
  ibv_qp* target = make_target(xrcd);
  ibv_cq* receive_cq = make_cq();
  ibv_srq* srq = make_srq(xrcd, receive_cq);
};

TEST_F(Xrc, AMessageCompletesOnTheCqOfTheSrqThatItNames) {
  ibv_cq* other_cq = make_cq();
  ibv_srq* other = make_srq(xrcd, other_cq);
  ASSERT_EQ(give_receive(srq, 1), 0);
  ASSERT_EQ(give_receive(other, 2), 0);
  ASSERT_EQ(send_to(other), IBV_WC_SUCCESS);
  EXPECT_EQ(give_receive(other, 3), ENOMEM);
  const ibv_wc wc = next_completion(other_cq);
  EXPECT_EQ(std::tuple(wc.wr_id, wc.qp_num, wc.byte_len, wc.wc_flags), std::tuple(2U, target->qp_num, 8U, 0U));
  EXPECT_STREQ(&memory[64], "payload");
  EXPECT_EQ(give_receive(other, 3), 0);
  EXPECT_EQ(give_receive(srq, 4), ENOMEM);
}

TEST_F(Xrc, AnSrqOfAnotherDomainIsOutOfReachAndEachHandleHearsOfIt) {
  ibv_qp* opened = open_target(xrcd, target->qp_num);
  ibv_srq* foreign = make_srq(open_domain(), receive_cq);
  ASSERT_EQ(give_receive(foreign, 1), 0);
  EXPECT_EQ(send_to(foreign), IBV_WC_REM_INV_REQ_ERR);
  for (const ibv_qp* handle : {target, opened}) {
    ibv_async_event event{};
    ASSERT_EQ(ibv_get_async_event(context, &event), 0);
    EXPECT_EQ(event.event_type, IBV_EVENT_QP_ACCESS_ERR);
    EXPECT_EQ(event.element.qp, handle);
    ibv_ack_async_event(&event);
  }
}

TEST_F(Xrc, ATargetLastsUntilItsLastHandleGoesAndItsCompletionsOutlastIt) {
  const std::uint32_t number = target->qp_num;
  EXPECT_EQ(refusal(open_target(open_domain(), number)), EINVAL);
  EXPECT_EQ(refusal(open_target(xrcd, sender->qp_num)), EINVAL);
  ibv_qp* opened = open_target(xrcd, number);
  ASSERT_EQ(ibv_destroy_qp(target), 0);
  ASSERT_EQ(give_receive(srq, 1), 0);
  ASSERT_EQ(send_to(srq), IBV_WC_SUCCESS);
  ASSERT_EQ(ibv_destroy_qp(opened), 0);
  EXPECT_EQ(refusal(open_target(xrcd, number)), EINVAL);
  EXPECT_EQ(next_completion(receive_cq).wr_id, 1);
  EXPECT_EQ(give_receive(srq, 2), 0);

  EXPECT_EQ(ibv_close_xrcd(xrcd), EBUSY);
  EXPECT_EQ(ibv_destroy_cq(receive_cq), EBUSY);
  EXPECT_EQ(ibv_destroy_srq(srq), 0);
  EXPECT_EQ(ibv_close_xrcd(xrcd), 0);
}

TEST_F(Xrc, NeitherEndTakesWhatIsForTheOther) {
  EXPECT_EQ(post(target, request(IBV_WR_SEND)), ENOMEM);
  EXPECT_EQ(post_receive(target), ENOMEM);
  EXPECT_EQ(post_receive(sender), ENOMEM);
  ibv_qp_init_attr asked = usual_qp();
  asked.srq = srq;
  EXPECT_EQ(refusal(make_qp(asked)), EINVAL);
}

TEST_F(Xrc, AFileNamesADomain) {
  const int file = memfd_create("domain", 0);
  EXPECT_EQ(refusal(open_domain(file, 0)), EAGAIN);
  ibv_qp* in_file = make_target(open_domain(file));
  EXPECT_EQ(refusal(open_domain(file, O_CREAT | O_EXCL)), EINVAL);
  EXPECT_NE(open_target(open_domain(file, 0), in_file->qp_num), nullptr);
  close(file);
}

}  // namespace
}  // namespace uroce::verbs_test
