#include "verbs_endpoint.hpp"

#include <fmt/format.h>

#include <bit>
#include <stdexcept>

namespace uroce::ibverbs {
namespace {

constexpr int resolve_milliseconds = 5000;

ibv_path_data packed(const ibv_sa_path_rec& path) {
  const auto exactly = [](std::uint8_t value) -> std::uint8_t { return (2 << 6) | value; };
  return {.flags = IBV_PATH_FLAG_GMP | IBV_PATH_FLAG_PRIMARY | IBV_PATH_FLAG_BIDIRECTIONAL,
          .reserved = 0,
          .path = {.service_id = 0,
                   .dgid = path.dgid,
                   .sgid = path.sgid,
                   .dlid = path.dlid,
                   .slid = path.slid,
                   .flowlabel_hoplimit = htobe32((be32toh(path.flow_label) << 8) | path.hop_limit),
                   .tclass = path.traffic_class,
                   .reversible_numpath = IBV_PATH_RECORD_REVERSIBLE | 1,
                   .pkey = path.pkey,
                   .qosclass_sl = htobe16(path.sl),
                   .mtu = exactly(path.mtu),
                   .rate = exactly(path.rate),
                   .packetlifetime = exactly(path.packet_life_time),
                   .preference = path.preference,
                   .reserved = {}}};
}

std::pair<ibv_qp_attr, int> agreed_for(rdma_cm_id& id, ibv_qp_state state) {
  ibv_qp_attr attributes{};
  attributes.qp_state = state;
  int mask = 0;
  check(rdma_init_qp_attr(&id, &attributes, &mask), "the connection ended while it was being made");
  return {attributes, mask};
}

}  // namespace

VerbsEndpoint::VerbsEndpoint(Shared& shared, Owned<ibv_qp> qp) : shared_(shared), qp_(std::move(qp)) {
  // Receives need INIT, and INIT needs a port. The right one is set when the path is known.
  bind_to_port(1, 0);
}

void VerbsEndpoint::connect(const IpAddress& peer, std::uint16_t port, const ConnectOptions& options) {
  peer_ = peer;
  port_ = port;
  options_ = options;
  dial();
}

void VerbsEndpoint::accept(std::unique_ptr<provider::Incoming> request, const ConnectOptions& options) {
  auto& incoming = dynamic_cast<VerbsIncoming&>(*request);
  peer_ = incoming.peer();
  options_ = options;
  id_ = std::move(incoming.id);
  id_->context = static_cast<CmHandler*>(this);
  // Linux would accept, and then lose every full packet.
  const ibv_mtu asked = agreed_for(*id_, IBV_QPS_RTR).first.path_mtu;
  if (const ibv_mtu most = shared_.adapter.active_mtu(id_->port_num); asked > most)
    throw std::runtime_error(fmt::format("it asks for a path MTU of {0}, and {1} carries {2}; give the client -m {2}",
                                         128U << asked, shared_.adapter.name(), 128U << most));

  rdma_conn_param own = offer();
  own.responder_resources = std::min(own.responder_resources, incoming.request.responder_resources);
  own.initiator_depth = std::min(own.initiator_depth, incoming.request.initiator_depth);
  start_qp(own);
  check(rdma_accept(id_.get(), &own), "cannot accept the connection");
}

void VerbsEndpoint::follow(const Endpoint& guide, std::uint32_t peer_qp) {
  receiving_ = dynamic_cast<const VerbsEndpoint&>(guide).receiving_;
  receiving_.dest_qp_num = peer_qp;
  receiving_.rq_psn = 0;
  bind_to_port(receiving_.ah_attr.port_num, receiving_.pkey_index);
  if (qp_->qp_type == IBV_QPT_UD) {
    address_ = own(ibv_create_ah(qp_->pd, &receiving_.ah_attr), "cannot create an address handle");
    target_ = {.qp = peer_qp, .qkey = wire::rdma_cm_qkey};
  }
  modify(receiving_, IBV_QPS_RTR, address_ ? 0 : IBV_QP_AV | IBV_QP_PATH_MTU | IBV_QP_DEST_QPN | IBV_QP_RQ_PSN);
  modify({}, IBV_QPS_RTS, IBV_QP_SQ_PSN);
  state_ = ConnectionState::established;
}

void VerbsEndpoint::post(std::span<const SendRequest> requests) {
  if (requests.empty()) return;
  ++shared_.activity;
  ibv_send_wr* refused = nullptr;
  check(ibv_post_send(qp_.get(), shared_.lists.chain(requests, address_.get()), &refused), "cannot post a request");
}

void VerbsEndpoint::post(std::span<const ReceiveRequest> requests) {
  if (requests.empty()) return;
  ibv_recv_wr* list = shared_.lists.chain(requests);
  ibv_recv_wr* refused = nullptr;
  check(qp_->srq != nullptr ? ibv_post_srq_recv(qp_->srq, list, &refused) : ibv_post_recv(qp_.get(), list, &refused),
        "cannot post a receive");
}

void VerbsEndpoint::on_event(const CmEvent& event) {
  if (state_ == ConnectionState::closed) return;
  try {
    advance(event);
  } catch (const std::runtime_error& failure) {
    close(failure.what());
  }
}

void VerbsEndpoint::advance(const CmEvent& event) {
  switch (event.kind) {
    case RDMA_CM_EVENT_ADDR_RESOLVED:
      on_address_resolved();
      break;
    case RDMA_CM_EVENT_ROUTE_RESOLVED:
      on_route_resolved();
      break;
    case RDMA_CM_EVENT_CONNECT_RESPONSE:
      answer_ = event.private_data;
      start_qp(offer());
      check(rdma_establish(id_.get()), "cannot confirm the connection");
      [[fallthrough]];
    case RDMA_CM_EVENT_ESTABLISHED:
      state_ = ConnectionState::established;
      break;
    case RDMA_CM_EVENT_REJECTED:
      on_rejected(event.status);
      break;
    case RDMA_CM_EVENT_DISCONNECTED:
      close({});
      break;
    case RDMA_CM_EVENT_ADDR_ERROR:
    case RDMA_CM_EVENT_ROUTE_ERROR:
      close(fmt::format("cannot reach {} ({}); check that the peer is running, and that its route goes through {}",
                        peer_.to_string(), std::generic_category().message(-event.status), shared_.adapter.name()));
      break;
    case RDMA_CM_EVENT_UNREACHABLE:
      close(fmt::format("no answer from the connection manager at {}; check that an RDMA stack is running there",
                        peer_.to_string()));
      break;
    default:
      close(fmt::format("the connection to {} ended with {}", peer_.to_string(), rdma_event_str(event.kind)));
  }
}

void VerbsEndpoint::dial() {
  id_ = shared_.channel.create_id(*this);
  set_option(*id_, RDMA_OPTION_ID, RDMA_OPTION_ID_TOS, options_.path.traffic_class);
  set_option(*id_, RDMA_OPTION_ID, RDMA_OPTION_ID_ACK_TIMEOUT, options_.timeout);
  sockaddr_storage peer = socket_address(peer_, port_);
  if (rdma_resolve_addr(id_.get(), nullptr, reinterpret_cast<sockaddr*>(&peer), resolve_milliseconds) != 0)
    advance({.kind = RDMA_CM_EVENT_ADDR_ERROR, .status = -errno});
}

void VerbsEndpoint::on_address_resolved() {
  if (!shared_.adapter.carries(*id_))
    throw std::runtime_error(fmt::format("the route to {0} goes through {1}, and not {2}; give --verbs {1}",
                                         peer_.to_string(), id_->verbs->device->name, shared_.adapter.name()));
  if (narrowed_)
    set_option(*id_, RDMA_OPTION_IB, RDMA_OPTION_IB_PATH, packed(*narrowed_));
  else
    check(rdma_resolve_route(id_.get(), resolve_milliseconds), "cannot look for a path to the peer");
}

void VerbsEndpoint::on_route_resolved() {
  // The REQ's MTU is the path's, and an ID takes a path only before it has one. So a second ID gets the first's.
  const ibv_sa_path_rec* path = id_->route.path_rec;
  const std::uint8_t wanted = std::bit_width(options_.path_mtu >> 8);
  if (!narrowed_ && path != nullptr && wanted != 0 && wanted < path->mtu) {
    narrowed_.emplace(*path).mtu = wanted;
    dial();
    return;
  }
  rdma_conn_param own = offer();
  check(rdma_connect(id_.get(), &own), "cannot ask for a connection");
}

void VerbsEndpoint::on_rejected(std::uint16_t reason) {
  const ibv_sa_path_rec* path = id_->route.path_rec;
  if (reason == wire::reject_reason::invalid_mtu && port_ != 0 && path != nullptr && path->mtu > IBV_MTU_256) {
    --narrowed_.emplace(*path).mtu;
    dial();
    return;
  }
  close(fmt::format("{} refused the connection{}: {}", peer_.to_string(),
                    port_ != 0 ? fmt::format(" to port {}", port_) : "", wire::describe_reject_reason(reason)));
}

void VerbsEndpoint::close(std::string error) {
  state_ = ConnectionState::closed;
  error_ = std::move(error);
  id_.reset();
  ibv_qp_attr flushing{};
  flushing.qp_state = IBV_QPS_ERR;
  ibv_modify_qp(qp_.get(), &flushing, IBV_QP_STATE);  // fails only on a device that is gone
}

rdma_conn_param VerbsEndpoint::offer() const {
  const ibv_device_attr& limits = shared_.adapter.limits();
  return {
      .private_data = options_.private_data.bytes().data(),
      .private_data_len = static_cast<std::uint8_t>(options_.private_data.size()),
      .responder_resources =
          static_cast<std::uint8_t>(std::min<int>(options_.responder_resources, limits.max_qp_rd_atom)),
      .initiator_depth = static_cast<std::uint8_t>(std::min<int>(options_.initiator_depth, limits.max_qp_init_rd_atom)),
      .flow_control = 1,
      .retry_count = options_.retry_count,
      .rnr_retry_count = options_.rnr_retry,
      .srq = static_cast<std::uint8_t>(qp_->srq != nullptr),
      .qp_num = qp_->qp_num};
}

void VerbsEndpoint::bind_to_port(std::uint8_t port, std::uint16_t pkey_index) {
  ibv_qp_attr attributes{};
  attributes.port_num = port;
  attributes.pkey_index = pkey_index;
  attributes.qkey = wire::rdma_cm_qkey;
  attributes.qp_access_flags = IBV_ACCESS_REMOTE_WRITE;
  if (qp_->qp_type == IBV_QPT_RC) attributes.qp_access_flags |= IBV_ACCESS_REMOTE_READ | IBV_ACCESS_REMOTE_ATOMIC;
  modify(attributes, IBV_QPS_INIT,
         IBV_QP_PORT | IBV_QP_PKEY_INDEX | (qp_->qp_type == IBV_QPT_UD ? IBV_QP_QKEY : IBV_QP_ACCESS_FLAGS));
}

void VerbsEndpoint::start_qp(const rdma_conn_param& own) {
  const std::uint16_t pkey_index = agreed_for(*id_, IBV_QPS_INIT).first.pkey_index;
  bind_to_port(id_->port_num, pkey_index);

  int mask = 0;
  std::tie(receiving_, mask) = agreed_for(*id_, IBV_QPS_RTR);
  receiving_.pkey_index = pkey_index;
  receiving_.min_rnr_timer = options_.min_rnr_timer;
  receiving_.max_dest_rd_atomic = std::min(receiving_.max_dest_rd_atomic, own.responder_resources);
  modify(receiving_, IBV_QPS_RTR, mask);

  auto [sending, sending_mask] = agreed_for(*id_, IBV_QPS_RTS);
  sending.max_rd_atomic = std::min(sending.max_rd_atomic, own.initiator_depth);
  modify(sending, IBV_QPS_RTS, sending_mask);
}

void VerbsEndpoint::modify(ibv_qp_attr attributes, ibv_qp_state state, int mask) {
  attributes.qp_state = state;
  check(ibv_modify_qp(qp_.get(), &attributes, mask | IBV_QP_STATE), "the device refuses to set up the QP");
}

}  // namespace uroce::ibverbs
