// What a call does on an object that was destroyed, or on a context that was closed.
#include <uroce/attach/findings.hpp>

#include "call.hpp"

namespace uroce::verbs {
namespace {

int fail_as_destroyed(const char* call) {
  return guarded([] { refuse_destroyed(EINVAL); }, call);
}

template <typename Queue, typename Request>
int post_to_destroyed(Queue* /*queue*/, Request* wr, Request** bad_wr) {
  if (bad_wr != nullptr) *bad_wr = wr;
  return fail_as_destroyed("posting");
}

template <typename... Arguments>
void do_nothing(Arguments... /*arguments*/) {}

void make_harmless(auto&... calls) { ((calls = do_nothing), ...); }

}  // namespace

void refuse_destroyed(int error) {
  constexpr const char* cause = "the program used a verbs object after destroying it; with a NIC that may crash";
  static std::atomic_flag was_said;
  if (!was_said.test_and_set()) {
    if (is_strict())
      attach::report_finding(cause);
    else
      std::fprintf(stderr, "uroce: %s\n", cause);
  }
  refuse(error, cause);
}

void point_to_closed(ibv_cq_ex& shown, ibv_context* closed) {
  shown.context = closed;
  shown.start_poll = [](ibv_cq_ex*, ibv_poll_cq_attr*) { return fail_as_destroyed("ibv_start_poll"); };
  shown.next_poll = [](ibv_cq_ex*) { return fail_as_destroyed("ibv_next_poll"); };
  make_harmless(shown.end_poll);
}

void point_to_closed(ibv_qp_ex& shown, ibv_context* closed) {
  shown.qp_base.context = closed;
  shown.wr_complete = [](ibv_qp_ex*) { return fail_as_destroyed("ibv_wr_complete"); };
  make_harmless(shown.wr_start, shown.wr_abort, shown.wr_send, shown.wr_send_imm, shown.wr_send_inv, shown.wr_local_inv,
                shown.wr_rdma_read, shown.wr_rdma_write, shown.wr_rdma_write_imm, shown.wr_atomic_cmp_swp,
                shown.wr_atomic_fetch_add, shown.wr_atomic_write, shown.wr_bind_mw, shown.wr_set_ud_addr,
                shown.wr_set_xrc_srqn, shown.wr_set_sge, shown.wr_set_sge_list, shown.wr_set_inline_data,
                shown.wr_set_inline_data_list);
}

void Context::close() {
  is_closed = true;
  events.close();
  command_file = {};
  context.cmd_fd = context.async_fd = -1;
  context.ops.post_send = post_to_destroyed;
  context.ops.post_recv = post_to_destroyed;
  context.ops.post_srq_recv = post_to_destroyed;
  context.ops.bind_mw = [](ibv_qp*, ibv_mw*, ibv_mw_bind*) { return fail_as_destroyed("ibv_bind_mw"); };
  context.ops.poll_cq = [](ibv_cq*, int, ibv_wc*) { return -fail_as_destroyed("ibv_poll_cq"); };
  context.ops.req_notify_cq = [](ibv_cq*, int) { return fail_as_destroyed("ibv_req_notify_cq"); };
}

}  // namespace uroce::verbs
