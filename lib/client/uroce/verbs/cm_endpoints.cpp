// librdmacm's conveniences, made of the public calls: an ID's own queues, and endpoints.
#include <fcntl.h>

#include "cm_state.hpp"

namespace uroce::verbs {
namespace {

/// Cleans up without losing errno.
int fail_after(auto&& clean_up) {
  const int error = errno;
  clean_up();
  return minus_one_for(errno = error);
}

/// Null, with errno set, unless the ID can have a queue in the domain.
ibv_pd* domain_for(rdma_cm_id* id, ibv_pd* pd, const void* existing) {
  const int error = guarded([&] {
    require(id->verbs != nullptr, "the ID is not yet bound to the device");
    require(existing == nullptr, "the ID has such a queue already");
    require(pd == nullptr || pd->context == id->verbs, "the domain is not of the ID's `verbs`");
  });
  if (error != 0) return nullptr;
  return pd != nullptr ? pd : id->pd;
}

/// Gives an XRC queue the domain that the device's IDs share, unless it has one.
bool supply_xrcd(rdma_cm_id* id, ibv_xrcd*& xrcd, std::uint32_t& comp_mask, std::uint32_t bit) {
  if ((comp_mask & bit) != 0 && xrcd != nullptr) return true;
  comp_mask |= bit;
  ibv_xrcd_init_attr asked{IBV_XRCD_INIT_ATTR_FD | IBV_XRCD_INIT_ATTR_OFLAGS, -1, O_CREAT};
  // It cannot be opened under the lock, so one is opened in case this is the first use.
  ibv_xrcd* spare = ibv_open_xrcd(id->verbs, &asked);
  const auto take_default = [&](Session& session) {
    ibv_xrcd*& shared = cm_of(session).default_xrcd;
    if (shared == nullptr) std::swap(shared, spare);
    xrcd = shared;
  };
  if (spare == nullptr || locked(session_of(id->verbs), take_default) != 0) return false;
  if (spare != nullptr) ibv_close_xrcd(spare);
  return true;
}

bool supply_cq(rdma_cm_id* id, ibv_cq*& wanted, std::uint32_t depth, ibv_cq*& cq, ibv_comp_channel*& channel) {
  if (wanted != nullptr || depth == 0) return true;
  if (channel == nullptr) channel = ibv_create_comp_channel(id->verbs);
  if (cq == nullptr && channel != nullptr) cq = ibv_create_cq(id->verbs, static_cast<int>(depth), id, channel, 0);
  return (wanted = cq) != nullptr;
}

void destroy_own_cqs(rdma_cm_id* id) {
  if (id->qp != nullptr || (id->qp_type == IBV_QPT_XRC_RECV && id->srq != nullptr)) return;  // they are in use
  for (ibv_cq** cq : {&id->send_cq, &id->recv_cq})
    if (*cq != nullptr) ibv_destroy_cq(std::exchange(*cq, nullptr));
  for (ibv_comp_channel** channel : {&id->send_cq_channel, &id->recv_cq_channel})
    if (*channel != nullptr) ibv_destroy_comp_channel(std::exchange(*channel, nullptr));
}

int open_endpoint(rdma_cm_id* id, const rdma_addrinfo& target, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  constexpr int timeout_ms = 2000;
  if (target.ai_qp_type != 0) id->qp_type = static_cast<ibv_qp_type>(target.ai_qp_type);
  if (qp_init_attr != nullptr) qp_init_attr->qp_type = id->qp_type;
  if ((target.ai_flags & RAI_PASSIVE) != 0) {
    if (qp_init_attr != nullptr) own(id).qp_template = *qp_init_attr;
    id->pd = pd;
    return rdma_bind_addr(id, target.ai_src_addr);
  }
  if (rdma_resolve_addr(id, target.ai_src_addr, target.ai_dst_addr, timeout_ms) != 0 ||
      rdma_resolve_route(id, timeout_ms) != 0)
    return -1;
  return qp_init_attr != nullptr ? rdma_create_qp(id, pd, qp_init_attr) : 0;
}

}  // namespace

extern "C" {

int rdma_create_qp_ex(rdma_cm_id* id, ibv_qp_init_attr_ex* qp_init_attr) {
  ibv_qp_init_attr_ex& asked = *qp_init_attr;
  ibv_pd* pd = domain_for(id, (asked.comp_mask & IBV_QP_INIT_ATTR_PD) != 0 ? asked.pd : nullptr, id->qp);
  if (pd == nullptr) return -1;
  ibv_qp_init_attr_ex full = asked;
  full.pd = pd;
  full.comp_mask |= IBV_QP_INIT_ATTR_PD;
  if (full.srq == nullptr) full.srq = id->srq;
  if (id->ps == RDMA_PS_IB) id->qp_type = full.qp_type;
  // libfabric puts XRC QPs on RC's IDs. As on Linux, the exchange then says RC.
  const bool is_xrc = full.qp_type == IBV_QPT_XRC_SEND || full.qp_type == IBV_QPT_XRC_RECV;
  if (full.qp_type != id->qp_type && (!is_xrc || id->qp_type != IBV_QPT_RC))
    return minus_one_for(fail_with(EINVAL, "the QP's type does not fit the ID's port space", __func__));

  if (full.qp_type == IBV_QPT_XRC_RECV && !supply_xrcd(id, full.xrcd, full.comp_mask, IBV_QP_INIT_ATTR_XRCD)) return -1;
  if (supply_cq(id, full.send_cq, full.cap.max_send_wr, id->send_cq, id->send_cq_channel) &&
      supply_cq(id, full.recv_cq, full.cap.max_recv_wr, id->recv_cq, id->recv_cq_channel))
    id->qp = ibv_create_qp_ex(id->verbs, &full);
  if (id->qp == nullptr || move_qp(id, {IBV_QPS_INIT}) != 0 ||
      (own(id).is_datagram() && move_qp(id, {IBV_QPS_RTR, IBV_QPS_RTS}) != 0))
    return fail_after([&] { rdma_destroy_qp(id); });
  id->pd = pd;
  asked = full;
  return 0;
}

int rdma_create_qp(rdma_cm_id* id, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  ibv_qp_init_attr_ex asked{};
  std::memcpy(&asked, qp_init_attr, offsetof(ibv_qp_init_attr_ex, comp_mask));
  asked.comp_mask = IBV_QP_INIT_ATTR_PD;
  asked.pd = pd;
  const int result = rdma_create_qp_ex(id, &asked);
  std::memcpy(qp_init_attr, &asked, offsetof(ibv_qp_init_attr_ex, comp_mask));
  return result;
}

void rdma_destroy_qp(rdma_cm_id* id) {
  if (id->qp != nullptr) ibv_destroy_qp(std::exchange(id->qp, nullptr));
  destroy_own_cqs(id);
}

int rdma_create_srq_ex(rdma_cm_id* id, ibv_srq_init_attr_ex* attr) {
  attr->pd = domain_for(id, (attr->comp_mask & IBV_SRQ_INIT_ATTR_PD) != 0 ? attr->pd : nullptr, id->srq);
  if (attr->pd == nullptr) return -1;
  attr->comp_mask |= IBV_SRQ_INIT_ATTR_PD;
  const auto give_up = [&] { return fail_after([&] { destroy_own_cqs(id); }); };
  if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_TYPE) != 0 && attr->srq_type == IBV_SRQT_XRC) {
    if ((attr->comp_mask & IBV_SRQ_INIT_ATTR_CQ) == 0) attr->cq = nullptr;
    attr->comp_mask |= IBV_SRQ_INIT_ATTR_CQ;
    if (!supply_xrcd(id, attr->xrcd, attr->comp_mask, IBV_SRQ_INIT_ATTR_XRCD) ||
        !supply_cq(id, attr->cq, attr->attr.max_wr, id->recv_cq, id->recv_cq_channel))
      return give_up();
  }
  id->srq = ibv_create_srq_ex(id->verbs, attr);
  if (id->srq == nullptr) return give_up();
  id->pd = attr->pd;
  return 0;
}

int rdma_create_srq(rdma_cm_id* id, ibv_pd* pd, ibv_srq_init_attr* attr) {
  ibv_srq_init_attr_ex asked{};
  asked.srq_context = attr->srq_context;
  asked.attr = attr->attr;
  asked.comp_mask = IBV_SRQ_INIT_ATTR_PD | IBV_SRQ_INIT_ATTR_TYPE;
  asked.srq_type = id->qp_type == IBV_QPT_XRC_RECV ? IBV_SRQT_XRC : IBV_SRQT_BASIC;
  asked.pd = pd;
  const int result = rdma_create_srq_ex(id, &asked);
  attr->attr = asked.attr;
  return result;
}

void rdma_destroy_srq(rdma_cm_id* id) {
  ibv_destroy_srq(std::exchange(id->srq, nullptr));
  destroy_own_cqs(id);
}

int rdma_create_ep(rdma_cm_id** id, rdma_addrinfo* res, ibv_pd* pd, ibv_qp_init_attr* qp_init_attr) {
  rdma_cm_id* made = nullptr;
  if (rdma_create_id(nullptr, &made, nullptr, static_cast<rdma_port_space>(res->ai_port_space)) != 0) return -1;
  if (open_endpoint(made, *res, pd, qp_init_attr) != 0) return fail_after([&] { rdma_destroy_ep(made); });
  *id = made;
  return 0;
}

void rdma_destroy_ep(rdma_cm_id* id) {
  if (id->qp != nullptr) rdma_destroy_qp(id);
  if (id->srq != nullptr) rdma_destroy_srq(id);
  rdma_destroy_id(id);
}

int rdma_get_request(rdma_cm_id* listen, rdma_cm_id** id) {
  if (!own(listen).is_synchronous)
    return minus_one_for(fail_with(EINVAL, "the listener must be synchronous", __func__));
  if (await_event(listen) != 0) return -1;
  if (listen->event->event != RDMA_CM_EVENT_CONNECT_REQUEST) return minus_one_for(errno = EINVAL);
  rdma_cm_id* callee = listen->event->id;
  std::optional<ibv_qp_init_attr> qp = own(listen).qp_template;
  if (qp && rdma_create_qp(callee, listen->pd, &*qp) != 0) return fail_after([&] { rdma_destroy_id(callee); });
  // The event goes with the new ID, so that the listener can be destroyed first.
  locked(own(listen).devices, [&](DeviceSet&) {
    callee->event = std::exchange(listen->event, nullptr);
    static_cast<CmEvent*>(callee->event)->is_handed_over = true;
    --own(listen).unacknowledged;
    ++own(callee).unacknowledged;
  });
  *id = callee;
  return 0;
}

}  // extern "C"
}  // namespace uroce::verbs
