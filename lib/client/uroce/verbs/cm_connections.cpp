// Connecting, accepting and disconnecting.
#include <uroce/control/connection_manager.hpp>

#include "cm_state.hpp"
#include "paths.hpp"
#include "query.hpp"

namespace uroce::verbs {
namespace {

using control::Notice;
using control::Offer;
using RequestKind = control::Request::Kind;
using enum CmId::State;

/// 268 ms.
constexpr std::uint8_t usual_ack_timeout = 16;

constexpr std::array<std::pair<ibv_qp_type, QpType>, 5> qp_types{{{IBV_QPT_RC, QpType::rc},
                                                                  {IBV_QPT_UC, QpType::uc},
                                                                  {IBV_QPT_UD, QpType::ud},
                                                                  {IBV_QPT_XRC_SEND, QpType::xrc_initiator},
                                                                  {IBV_QPT_XRC_RECV, QpType::xrc_target}}};

QpType offered_type(const CmId& id) {
  const auto* found = std::ranges::find(qp_types, id.qp_type, &std::pair<ibv_qp_type, QpType>::first);
  require(found != qp_types.end(), "the connection manager serves only RC, UC, UD and XRC");
  return found->second;
}

void submit_request(CmId& id, RequestKind kind, const Offer& offer = {}) {
  if (id.handle) id.session->submit({.kind = kind, .handle = *id.handle, .offer = offer});
}

CmEvent& raise_with_offer(CmId& id, rdma_cm_event_type type, const Offer& peer, int status = 0) {
  CmEvent& event = raise_event(id, type, status);
  event.data = peer.private_data;
  const void* data = event.data.size() != 0 ? event.data.bytes().data() : nullptr;
  const auto size = static_cast<std::uint8_t>(event.data.size());
  if (id.is_datagram())
    event.param.ud = {data, size, datagram_vector(id, id.path), peer.qp, peer.qkey};
  else
    event.param.conn = {data,
                        size,
                        peer.initiator_depth,
                        peer.responder_resources,
                        1,
                        peer.retry_count,
                        peer.rnr_retry,
                        static_cast<std::uint8_t>(peer.srq),
                        peer.qp};
  return event;
}

void record_peer_offer(CmId& id, const Notice& notice) {
  const auto limited = [](std::uint8_t asked) { return std::min<std::uint8_t>(asked, limits::max_rd_atomic); };
  id.path = notice.path;
  id.peer_offer = notice.offer;
  id.own_offer.responder_resources = limited(notice.offer.initiator_depth);
  id.own_offer.initiator_depth = limited(notice.offer.responder_resources);
}

void release_handle(CmId& id) {
  if (id.handle) id.session->forget(*id.handle);
  id.handle.reset();
}

/// The daemon's time-wait began before this one, so it has forgotten the QP by the time of the second event.
void report_disconnection(CmId& id) {
  raise_event(id, RDMA_CM_EVENT_DISCONNECTED);
  id.lifetime = std::make_shared<char>();
  id.session->progress().after(control::ConnectionManager::time_wait, [&id, lifetime = std::weak_ptr(id.lifetime)] {
    if (!lifetime.expired()) raise_event(id, RDMA_CM_EVENT_TIMEWAIT_EXIT);
  });
}

void on_end(CmId& id, const Notice& notice) {
  release_handle(id);
  const CmId::State was = std::exchange(id.state, closed);
  const bool is_refusal = notice.failure == control::Failure::rejected;
  if (id.is_datagram() && was != connecting) return;
  if (was >= established || notice.failure == control::Failure::none)
    report_disconnection(id);
  else if (is_refusal && !id.is_datagram())
    raise_with_offer(id, RDMA_CM_EVENT_REJECTED, notice.offer, notice.reject_reason);
  else
    raise_with_offer(id, RDMA_CM_EVENT_UNREACHABLE, notice.offer, is_refusal ? -ECONNREFUSED : -ETIMEDOUT);
}

void on_connection_notice(CmId& id, const Notice& notice) {
  if (notice.kind == Notice::Kind::closed) {
    on_end(id, notice);
  } else if (notice.kind == Notice::Kind::accepted && id.state == connecting) {
    record_peer_offer(id, notice);
    id.state = id.is_datagram() ? closed : answered;
    if (id.is_datagram()) release_handle(id);
    raise_with_offer(id, id.is_datagram() ? RDMA_CM_EVENT_ESTABLISHED : RDMA_CM_EVENT_CONNECT_RESPONSE, notice.offer);
  } else if (notice.kind == Notice::Kind::established && id.state == accepted) {
    id.state = established;
    raise_event(id, RDMA_CM_EVENT_ESTABLISHED);
  }
}

void watch_connection(CmId& id, control::Handle handle) {
  id.handle = handle;
  id.session->expect(handle, [&id](const Notice& notice) { on_connection_notice(id, notice); });
}

PrivateData private_data_for(wire::CmKind message, const void* data, std::size_t size) {
  const bool has_addresses = message == wire::CmKind::req || message == wire::CmKind::sidr_req;
  check_range("private_data_len", size, 0,
              wire::private_data_room(message) - (has_addresses ? wire::CmIpHeader::size : 0));
  return Bytes(static_cast<const std::uint8_t*>(data), data != nullptr ? size : 0);
}

/// Completes `own_offer`, whose depths hold the defaults.
void make_offer(CmId& id, const rdma_conn_param* given, wire::CmKind message) {
  const rdma_conn_param defaults{nullptr, 0, RDMA_MAX_RESP_RES, RDMA_MAX_INIT_DEPTH, 1, 7, 7, 0, 0};
  const rdma_conn_param& asked = given != nullptr ? *given : defaults;
  Offer offer = id.own_offer;
  offer.type = offered_type(id);
  if (message == wire::CmKind::req)
    require(offer.type != QpType::xrc_target, "an XRC_RECV QP accepts, and the XRC_SEND QP connects");
  else if (id.peer_offer)
    require(offer.type == peer_type_of(id.peer_offer->type), "the QP's type does not fit that of the peer's");
  offer.qp = id.qp != nullptr ? id.qp->qp_num : asked.qp_num;
  require(message == wire::CmKind::sidr_req || id.session->objects().qps.find(offer.qp) != nullptr,
          "the ID has no QP, and qp_num is none of this program's on the ID's device");
  offer.qkey = wire::rdma_cm_qkey;
  offer.path_mtu = active_mtu(*id.session);
  if (asked.responder_resources != RDMA_MAX_RESP_RES)
    offer.responder_resources = check_range("responder_resources", asked.responder_resources, 0, limits::max_rd_atomic);
  if (asked.initiator_depth != RDMA_MAX_INIT_DEPTH)
    offer.initiator_depth = check_range("initiator_depth", asked.initiator_depth, 0, limits::max_rd_atomic);
  offer.timeout = id.ack_timeout.value_or(usual_ack_timeout);
  offer.retry_count = std::min<std::uint8_t>(asked.retry_count, 7);
  offer.rnr_retry = std::min<std::uint8_t>(asked.rnr_retry_count, 7);
  offer.srq = id.qp != nullptr ? id.qp->srq != nullptr : asked.srq != 0;
  offer.private_data = private_data_for(message, asked.private_data, asked.private_data_len);
  id.own_offer = offer;
}

/// Returns the mask.
int qp_attributes_for(const CmId& id, ibv_qp_attr& attr) {
  const Offer& offer = id.own_offer;
  const bool is_reliable = uroce::is_reliable(offered_type(id));
  if (attr.qp_state == IBV_QPS_INIT) {
    attr.port_num = only_port;
    attr.qkey = wire::rdma_cm_qkey;
    if (id.peer_offer) attr.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
    if (id.peer_offer && (id.peer_offer->initiator_depth != 0 || offer.responder_resources != 0))
      attr.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
    return IBV_QP_PORT | IBV_QP_PKEY_INDEX | (id.is_datagram() ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS);
  }
  require(attr.qp_state == IBV_QPS_RTR || attr.qp_state == IBV_QPS_RTS, "qp_state must be INIT, RTR or RTS");
  if (id.is_datagram()) return attr.qp_state == IBV_QPS_RTS ? IBV_QP_SQ_PSN : 0;
  if (!id.peer_offer) refuse(EINVAL, "the peer's request or reply has not arrived yet");
  const Offer& peer = *id.peer_offer;
  if (attr.qp_state == IBV_QPS_RTR) {
    attr.ah_attr = vector_for(*id.session, id.path);
    attr.path_mtu = verbs_mtu_of(peer.path_mtu);
    attr.dest_qp_num = peer.qp;
    attr.rq_psn = offer.psn.value();
    attr.max_dest_rd_atomic = offer.responder_resources;
    // Linux always asks for 655 ms, which a peer with few retries may count on. A peer with no limit gets 0.64 ms.
    attr.min_rnr_timer = offer.rnr_retry == infinite_rnr_retry ? 12 : 0;
    return IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN |
           (is_reliable ? IBV_QP_MAX_DEST_RD_ATOMIC | IBV_QP_MIN_RNR_TIMER : 0);
  }
  attr.sq_psn = peer.psn.value();
  attr.timeout = id.ack_timeout.value_or(peer.timeout);
  attr.retry_cnt = peer.retry_count;
  attr.rnr_retry = peer.rnr_retry;
  attr.max_rd_atomic = offer.initiator_depth;
  return IBV_QP_SQ_PSN |
         (is_reliable ? IBV_QP_TIMEOUT | IBV_QP_RETRY_CNT | IBV_QP_RNR_RETRY | IBV_QP_MAX_QP_RD_ATOMIC : 0);
}

/// The connection may have ended since its reply, and then an event says so.
int confirm_connection(rdma_cm_id* id) {
  return on_id(id, [](CmId& answering) {
    require(answering.state == answered || answering.state == closed, "no reply waits to be confirmed");
    if (answering.state == answered) answering.state = established;
    submit_request(answering, RequestKind::confirm);
  });
}

}  // namespace

ibv_ah_attr datagram_vector(const CmId& id, Path path) {
  path.traffic_class = id.type_of_service;
  return vector_for(*id.session, path);
}

void take_request(CmId& listener, Session& session, const Notice& request) {
  CmId& id = add_id(listener.devices, listener.channel, listener.context, listener.ps);
  id.session = &session;
  id.qp_type =
      std::ranges::find(qp_types, peer_type_of(request.offer.type), &std::pair<ibv_qp_type, QpType>::second)->first;
  id.state = requested;
  id.type_of_service = listener.type_of_service;
  id.own_offer.psn = Psn(system_entropy()());
  record_peer_offer(id, request);
  id.route.addr.dst_addr.sa_family = listener.route.addr.src_addr.sa_family;
  set_addresses(id, listener.bound_port, request.port);
  set_route(id);
  watch_connection(id, request.handle);
  raise_with_offer(id, RDMA_CM_EVENT_CONNECT_REQUEST, request.offer).listen_id = &listener;
}

void close_exchange(CmId& id) {
  if (id.state < connecting || id.state > established) return;
  // Data on a direct ring can outrun the RTU, and the peer that sent it must see a disconnection and not a refusal.
  if (id.state == accepted) submit_request(id, RequestKind::data_arrived);
  submit_request(id, RequestKind::close);
  id.state = disconnecting;
}

int move_qp(rdma_cm_id* id, std::initializer_list<ibv_qp_state> states) {
  for (const ibv_qp_state state : states) {
    ibv_qp_attr attr{};
    attr.qp_state = state;
    int mask = IBV_QP_STATE;
    if (id->qp == nullptr) return 0;
    if ((state != IBV_QPS_ERR && rdma_init_qp_attr(id, &attr, &mask) != 0) || ibv_modify_qp(id->qp, &attr, mask) != 0)
      return -1;
  }
  return 0;
}

void finish_connecting(CmEvent& event) {
  if (event.event == RDMA_CM_EVENT_REJECTED) move_qp(event.id, {IBV_QPS_ERR});
  if (event.event != RDMA_CM_EVENT_CONNECT_RESPONSE || event.id->qp == nullptr) return;
  event.event = RDMA_CM_EVENT_ESTABLISHED;
  if (move_qp(event.id, {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) == 0 && confirm_connection(event.id) == 0) return;
  event.event = RDMA_CM_EVENT_CONNECT_ERROR;
  event.status = -errno;
  move_qp(event.id, {IBV_QPS_ERR});
}

extern "C" {

int rdma_init_qp_attr(rdma_cm_id* id, ibv_qp_attr* qp_attr, int* qp_attr_mask) {
  return on_id(id, [&](const CmId& asked) {
    require(asked.verbs != nullptr, "the ID is not yet bound to the device");
    ibv_qp_attr attr{};
    attr.qp_state = qp_attr->qp_state;
    *qp_attr_mask = IBV_QP_STATE | qp_attributes_for(asked, attr);
    *qp_attr = attr;
  });
}

int rdma_connect(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const int result = on_id(id, [&](CmId& caller) {
    require(caller.state == routed, "the route must be resolved first, and an ID connects only once");
    require(!caller.path.destination.is_multicast(), "a multicast group takes no connection");
    caller.own_offer = {.psn = Psn(system_entropy()()),
                        .responder_resources = ConnectOptions{}.responder_resources,
                        .initiator_depth = ConnectOptions{}.initiator_depth};
    make_offer(caller, conn_param, caller.is_datagram() ? wire::CmKind::sidr_req : wire::CmKind::req);
    const control::Handle handle = caller.session->fresh_handle();
    watch_connection(caller, handle);
    caller.state = connecting;
    caller.session->submit({.kind = RequestKind::connect,
                            .handle = handle,
                            .path = caller.path,
                            .space = static_cast<PortSpace>(caller.ps),
                            .port = be16toh(rdma_get_dst_port(id)),
                            .offer = caller.own_offer,
                            .source_port = be16toh(rdma_get_src_port(id))});
  });
  return result != 0 ? result : await_event(id);
}

int rdma_establish(rdma_cm_id* id) {
  return id->qp == nullptr ? confirm_connection(id)
                           : minus_one_for(fail_with(EINVAL, "the ID has a QP, and confirms by itself", __func__));
}

int rdma_accept(rdma_cm_id* id, rdma_conn_param* conn_param) {
  const bool is_datagram = own(id).is_datagram();
  const auto prepare = [&](CmId& callee) {
    require(callee.state == requested, "no request waits on the ID; its peer may have given up");
    make_offer(callee, conn_param, is_datagram ? wire::CmKind::sidr_rep : wire::CmKind::rep);
  };
  const auto reply = [&](CmId& callee) {
    require(callee.state == requested, "the peer has given up");
    submit_request(callee, RequestKind::accept, callee.own_offer);
    callee.state = is_datagram ? closed : accepted;
    if (is_datagram) release_handle(callee);
  };
  if (on_id(id, prepare) != 0 || (!is_datagram && move_qp(id, {IBV_QPS_INIT, IBV_QPS_RTR, IBV_QPS_RTS}) != 0) ||
      on_id(id, reply) != 0)
    return -1;
  return is_datagram ? 0 : await_event(id);
}

int rdma_reject(rdma_cm_id* id, const void* private_data, std::uint8_t private_data_len) {
  return on_id(id, [&](CmId& callee) {
    require(callee.state == requested || callee.state == answered, "no request or reply waits on the ID");
    const wire::CmKind message = callee.is_datagram() ? wire::CmKind::sidr_rep : wire::CmKind::rej;
    submit_request(callee, callee.state == requested ? RequestKind::reject : RequestKind::close,
                   {.private_data = private_data_for(message, private_data, private_data_len)});
    callee.state = closed;
    release_handle(callee);
  });
}

int rdma_reject_ece(rdma_cm_id* id, const void* private_data, std::uint8_t private_data_len) {
  return rdma_reject(id, private_data, private_data_len);
}

/// The device has no options to negotiate, so the messages carry none.
int rdma_set_local_ece(rdma_cm_id* id, ibv_ece* ece) {
  return on_id(id, [&](const CmId& offering) {
    require(offering.qp == nullptr, "only an ID with no QP of its own takes ECE");
    require(ece != nullptr && ece->vendor_id != 0 && ece->comp_mask == 0, "it needs what ibv_query_ece gives");
  });
}

int rdma_get_remote_ece(rdma_cm_id* id, ibv_ece* ece) {
  return on_id(id, [&](const CmId& asking) {
    require(asking.qp == nullptr && ece != nullptr, "it needs an ID with no QP of its own, and room for the answer");
    *ece = {};
  });
}

int rdma_notify(rdma_cm_id* id, ibv_event_type event) {
  return on_id(id, [&](CmId& callee) {
    require(callee.state != established, "the connection is established already", EISCONN);
    require(event == IBV_EVENT_COMM_EST && callee.state == accepted,
            "only IBV_EVENT_COMM_EST is taken, after rdma_accept");
    submit_request(callee, RequestKind::data_arrived);
  });
}

int rdma_disconnect(rdma_cm_id* id) {
  bool event_follows = false;
  const auto check = [](const CmId& ending) {
    require(!ending.is_datagram() && ending.state >= accepted, "the ID is not connected");
  };
  const auto close = [&](CmId& ending) {
    close_exchange(ending);
    event_follows = ending.state != closed || !own(ending.channel).events.empty();
  };
  if (on_id(id, check) != 0 || move_qp(id, {IBV_QPS_ERR}) != 0 || on_id(id, close) != 0) return -1;
  return event_follows ? await_event(id) : 0;
}

}  // extern "C"
}  // namespace uroce::verbs
