// ibv_modify_qp and ibv_query_qp. The transport checks the attributes that it has, and this file the rest.
#include "call.hpp"
#include "paths.hpp"
#include "query.hpp"
#include "xrc.hpp"

namespace uroce::verbs {
namespace {

void check_port_attributes(const Qp& qp, const ibv_qp_attr& attr, int mask) {
  const auto has = [&](int bits) { return (mask & bits) != 0; };
  require(!has(IBV_QP_ALT_PATH | IBV_QP_PATH_MIG_STATE | IBV_QP_CAP), "alternate paths and resizing are not supported",
          EOPNOTSUPP);
  require(!has(~(((IBV_QP_DEST_QPN << 1) - 1) | IBV_QP_RATE_LIMIT)), "a bit of the mask is unknown");
  const auto from = static_cast<unsigned>(qp.pair.state());
  const unsigned to = has(IBV_QP_STATE) ? load<unsigned>(reinterpret_cast<const std::uint8_t*>(&attr.qp_state)) : from;
  check_range("qp_state", to, IBV_QPS_RESET, IBV_QPS_ERR);
  const bool takes_port = to == IBV_QPS_INIT || (from == IBV_QPS_SQD && to == IBV_QPS_SQD);
  require(from != IBV_QPS_RESET || to != IBV_QPS_INIT || (has(IBV_QP_PORT) && has(IBV_QP_PKEY_INDEX)),
          "moving to INIT needs IBV_QP_PORT and IBV_QP_PKEY_INDEX");
  require(!has(IBV_QP_PORT) || (takes_port && attr.port_num == only_port), "the port must be 1, and is given in INIT");
  require(!has(IBV_QP_PKEY_INDEX) || ((takes_port || to == IBV_QPS_RTR) && attr.pkey_index == 0),
          "pkey_index must be 0, and is given in INIT or RTR");
  require(!has(IBV_QP_CUR_STATE) || to == IBV_QPS_RTS, "IBV_QP_CUR_STATE goes only with a move to RTS");
  require(!has(IBV_QP_EN_SQD_ASYNC_NOTIFY) || (from == IBV_QPS_RTS && to == IBV_QPS_SQD),
          "IBV_QP_EN_SQD_ASYNC_NOTIFY goes only with a move from RTS to SQD");
}

QpChange change_for(Session& session, const ibv_qp_attr& attr, int mask) {
  const auto has = [&](int bits) { return (mask & bits) != 0; };
  QpChange change;
  if (has(IBV_QP_STATE)) change.state = static_cast<QpState>(attr.qp_state);
  if (has(IBV_QP_ACCESS_FLAGS))
    change.access = static_cast<Access>(attr.qp_access_flags &
                                        (IBV_ACCESS_REMOTE_WRITE | IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC));
  if (has(IBV_QP_QKEY)) change.qkey = attr.qkey;
  if (has(IBV_QP_PATH_MTU))
    change.path_mtu = 128 << check_range("path_mtu", attr.path_mtu, IBV_MTU_256, verbs_mtu_of(active_mtu(session)));
  if (has(IBV_QP_DEST_QPN)) change.dest_qp = attr.dest_qp_num;
  if (has(IBV_QP_RQ_PSN)) change.receive_psn = Psn(attr.rq_psn);
  if (has(IBV_QP_SQ_PSN)) change.send_psn = Psn(attr.sq_psn);
  // A ConnectX takes 0 for 1, and programs have come to rely on it.
  if (has(IBV_QP_MAX_DEST_RD_ATOMIC)) change.max_dest_rd_atomic = std::max<std::uint8_t>(attr.max_dest_rd_atomic, 1);
  if (has(IBV_QP_MAX_QP_RD_ATOMIC)) change.max_rd_atomic = std::max<std::uint8_t>(attr.max_rd_atomic, 1);
  if (has(IBV_QP_MIN_RNR_TIMER)) change.min_rnr_timer = attr.min_rnr_timer;
  if (has(IBV_QP_RETRY_CNT)) change.retry_count = attr.retry_cnt;
  if (has(IBV_QP_RNR_RETRY)) change.rnr_retry = attr.rnr_retry;
  if (has(IBV_QP_TIMEOUT)) {
    change.timeout = attr.timeout;
    change.adaptive_retransmit = true;
  }
  if (has(IBV_QP_RATE_LIMIT))
    change.rate_limit =
        1000.0 * check_range("rate_limit", attr.rate_limit, 0, port_rate(session).kilobits_per_second());
  if (has(IBV_QP_AV)) change.path = path_for(session, attr.ah_attr);
  return change;
}

void remember(ibv_qp_attr& shown, const ibv_qp_attr& attr, int mask) {
  const auto keep = [&](int bit, auto field) {
    if ((mask & bit) != 0) shown.*field = attr.*field;
  };
  keep(IBV_QP_ACCESS_FLAGS, &ibv_qp_attr::qp_access_flags);
  keep(IBV_QP_RATE_LIMIT, &ibv_qp_attr::rate_limit);
  keep(IBV_QP_PORT, &ibv_qp_attr::port_num);
  keep(IBV_QP_AV, &ibv_qp_attr::ah_attr);
  keep(IBV_QP_TIMEOUT, &ibv_qp_attr::timeout);
  keep(IBV_QP_MAX_DEST_RD_ATOMIC, &ibv_qp_attr::max_dest_rd_atomic);
  keep(IBV_QP_MAX_QP_RD_ATOMIC, &ibv_qp_attr::max_rd_atomic);
  if ((mask & IBV_QP_STATE) != 0) shown.en_sqd_async_notify = 0;
  keep(IBV_QP_EN_SQD_ASYNC_NOTIFY, &ibv_qp_attr::en_sqd_async_notify);
}

int modify_qp_rate_limit(ibv_qp* qp, ibv_qp_rate_limit_attr* asked) {
  if (asked->comp_mask != 0) return fail_with(EINVAL, "a bit of comp_mask is unknown", __func__);
  ibv_qp_attr attr{};
  attr.rate_limit = asked->rate_limit;
  return ibv_modify_qp(qp, &attr, IBV_QP_RATE_LIMIT);
}

}  // namespace

void add_qp_state_calls(Context& context) { context.modify_qp_rate_limit = modify_qp_rate_limit; }

extern "C" {

int ibv_modify_qp(ibv_qp* qp, ibv_qp_attr* attr, int attr_mask) {
  return attempt(session_of(qp->context), [&](Session& session) {
    Qp& changed = live_qp(session, qp);
    check_port_attributes(changed, *attr, attr_mask);
    const QpChange change = change_for(session, *attr, attr_mask);
    if (change.state != QpState::error && change.state != QpState::reset) session.require_daemon();
    if (changed.xrc_domain && change.state == QpState::reset) give_up_receive(changed);
    const bool held_receive = changed.pair.holds_receive();
    changed.pair.modify(change);
    // A thread that waits for one end of a connection within the process must poll the other end too.
    if (const std::uint32_t peer = changed.pair.attributes().dest_qp;
        change.path && change.path->is_local() && attach::block_of(peer) == session.port().block)
      session.join(changed.shard, attach::shard_of(peer));
    remember(changed.shown, *attr, attr_mask);
    qp->state = static_cast<ibv_qp_state>(changed.pair.state());
    if (changed.strict != nullptr && change.state == QpState::error) changed.strict->flush(changed);
    if (change.state != QpState::reset) return;
    const ibv_qp_cap cap = changed.shown.cap;
    changed.shown = {};
    changed.shown.cap = cap;
    discard_work(changed, held_receive);
  });
}

int ibv_query_qp(ibv_qp* qp, ibv_qp_attr* attr, int /*attr_mask*/, ibv_qp_init_attr* init_attr) {
  return locked(session_of(qp->context), [&](Session& session) {
    const Qp& asked = live_qp(session, qp);
    const QueuePair& pair = asked.pair;
    const QpAttributes& in_force = pair.attributes();
    *attr = asked.shown;
    attr->qp_state = attr->cur_qp_state = qp->state = static_cast<ibv_qp_state>(pair.state());
    attr->path_mtu = verbs_mtu_of(in_force.path_mtu);
    attr->qkey = in_force.qkey;
    attr->rq_psn = pair.expected_psn().value();
    attr->sq_psn = pair.next_send_psn().value();
    attr->dest_qp_num = in_force.dest_qp;
    attr->sq_draining = pair.is_draining() ? 1 : 0;
    attr->min_rnr_timer = in_force.min_rnr_timer;
    attr->retry_cnt = in_force.retry_count;
    attr->rnr_retry = in_force.rnr_retry;
    *init_attr = {qp->qp_context, qp->send_cq, qp->recv_cq, qp->srq, attr->cap, qp->qp_type, asked.signals_all ? 1 : 0};
  });
}

}  // extern "C"
}  // namespace uroce::verbs
