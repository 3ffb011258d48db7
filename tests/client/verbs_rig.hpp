#pragma once

#include <gtest/gtest.h>
#include <infiniband/verbs.h>

#include <array>
#include <vector>

// The macro mixes two enums, which C++20 deprecates.
#undef ibv_reg_mr

// These tests see only rdma-core's headers, and run under `uroce run`.
namespace uroce::verbs_test {

inline constexpr int every_right = IBV_ACCESS_LOCAL_WRITE | IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ |
                                   IBV_ACCESS_REMOTE_ATOMIC | IBV_ACCESS_MW_BIND;

inline ibv_context* open_device(int index = 0) {
  ibv_device** devices = ibv_get_device_list(nullptr);
  ibv_context* context = ibv_open_device(devices[index]);
  ibv_free_device_list(devices);
  return context;
}

/// errno after a call that must have made nothing.
inline int refusal(const void* made) { return made == nullptr ? errno : 0; }

inline ibv_wc next_completion(ibv_cq* cq) {
  ibv_wc wc{};
  while (ibv_poll_cq(cq, 1, &wc) == 0) continue;
  return wc;
}

/// An open device, with a domain, a CQ and a region.
struct OpenDevice {
  explicit OpenDevice(int index = 0) : context(open_device(index)) {}

  ibv_qp_init_attr usual_qp(ibv_qp_type type = IBV_QPT_RC) const {
    return {nullptr, cq, cq, nullptr, {4, 4, 2, 2, 16}, type, 1};
  }
  ibv_qp* make_qp(ibv_qp_init_attr asked) const { return ibv_create_qp(pd, &asked); }

  ibv_qp_attr attributes_for(ibv_qp_state state, std::uint32_t peer = 0) const {
    ibv_qp_attr attr{};
    attr.qp_state = state;
    attr.port_num = attr.ah_attr.port_num = attr.ah_attr.is_global = attr.max_rd_atomic = attr.max_dest_rd_atomic = 1;
    attr.qp_access_flags = every_right & ~IBV_ACCESS_MW_BIND;
    attr.path_mtu = IBV_MTU_1024;
    attr.dest_qp_num = peer;
    attr.timeout = 14;
    attr.retry_cnt = attr.rnr_retry = 7;
    attr.min_rnr_timer = 1;
    ibv_query_gid(context, 1, 0, &attr.ah_attr.grh.dgid);
    return attr;
  }

  static int mask_for(ibv_qp_state state) {
    if (state == IBV_QPS_INIT) return IBV_QP_STATE | IBV_QP_PORT | IBV_QP_PKEY_INDEX | IBV_QP_ACCESS_FLAGS;
    if (state == IBV_QPS_RTR)
      return IBV_QP_STATE | IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN | IBV_QP_MAX_DEST_RD_ATOMIC |
             IBV_QP_MIN_RNR_TIMER;
    if (state != IBV_QPS_RTS) return IBV_QP_STATE;
    return IBV_QP_STATE | IBV_QP_SQ_PSN | IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY |
           IBV_QP_MAX_QP_RD_ATOMIC;
  }

  int move(ibv_qp* qp, ibv_qp_state state, std::uint32_t peer = 0) const {
    ibv_qp_attr attr = attributes_for(state, peer);
    return ibv_modify_qp(qp, &attr, mask_for(state));
  }

  void join(ibv_qp* one, ibv_qp* other) const {
    for (const ibv_qp_state state : {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) {
      ASSERT_EQ(move(one, state, other->qp_num), 0);
      if (one != other) {
        ASSERT_EQ(move(other, state, one->qp_num), 0);
      }
    }
  }

  /// It is its own peer.
  ibv_qp* looped_qp(const ibv_qp_init_attr& asked) const {
    ibv_qp* qp = make_qp(asked);
    join(qp, qp);
    return qp;
  }

  std::uint64_t address(std::size_t offset) const { return reinterpret_cast<std::uintptr_t>(&memory[offset]); }

  /// Takes the first 8 bytes to offset 64.
  ibv_send_wr request(ibv_wr_opcode opcode) {
    ibv_send_wr wr{};
    wr.opcode = opcode;
    wr.sg_list = &first_word;
    wr.num_sge = 1;
    wr.wr.rdma = {address(64), mr->rkey};
    return wr;
  }

  static int post(ibv_qp* qp, ibv_send_wr wr) {
    ibv_send_wr* bad = nullptr;
    return ibv_post_send(qp, &wr, &bad);
  }

  int post_receive(ibv_qp* qp) const {
    ibv_sge room{address(64), 64, mr->lkey};
    ibv_recv_wr wr{7, nullptr, &room, 1};
    ibv_recv_wr* bad = nullptr;
    return qp->srq != nullptr ? ibv_post_srq_recv(qp->srq, &wr, &bad) : ibv_post_recv(qp, &wr, &bad);
  }

  ibv_event_type next_async_event() const {
    ibv_async_event event{};
    EXPECT_EQ(ibv_get_async_event(context, &event), 0);
    ibv_ack_async_event(&event);
    return event.event_type;
  }

  ibv_context* context;
  ibv_pd* pd = ibv_alloc_pd(context);
  ibv_cq* cq = ibv_create_cq(context, 64, nullptr, nullptr, 0);
  alignas(8) std::array<char, 256> memory{"payload"};
  ibv_mr* mr = ibv_reg_mr(pd, memory.data(), memory.size(), every_right);
  ibv_sge first_word{address(0), 8, mr->lkey};
};

/// Closing its device frees whatever a test leaves.
class Verbs : public testing::Test, protected OpenDevice {
 protected:
  void TearDown() override { EXPECT_EQ(ibv_close_device(context), 0); }
};

}  // namespace uroce::verbs_test
