#include "cm_client.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/api/failure_text.hpp>
#include <uroce/wire/mrc.hpp>
#include <uroce/wire/selective_ack.hpp>

namespace uroce::api {

using control::Failure;
using control::Notice;
using control::Request;

namespace {

PortSpace port_space_of(QpType type) {
  if (type == QpType::rc) return PortSpace::tcp;
  return type == QpType::ud ? PortSpace::udp : PortSpace::ib;
}

Recovery agreed_recovery(const CmId& cm_id) {
  const control::Offer& req = cm_id.incoming ? cm_id.peer : cm_id.own;
  const control::Offer& rep = cm_id.incoming ? cm_id.own : cm_id.peer;
  const bool agreed = req.qkey == wire::asks_for_selective && rep.qkey == wire::agrees_to_selective;
  return agreed && !cm_id.options.fixed ? Recovery::selective : Recovery::go_back_n;
}

}  // namespace

std::shared_ptr<CmId> CmClient::look_up(const IpAddress& peer, const PathOptions& options) {
  if (peer.is_zero()) throw std::invalid_argument("the peer's address is zero; give its IP address");
  check_range("flow_label", options.flow_label, 0, 0xFFFFF);
  auto cm_id = add(CmId());
  cm_id->kind = CmId::Kind::lookup;
  cm_id->path.destination = peer;
  cm_id->options.path = options;
  submit({.kind = Request::Kind::resolve, .handle = cm_id->handle, .path = cm_id->path});
  return cm_id;
}

std::shared_ptr<CmId> CmClient::listen(PortSpace space, std::uint16_t port, std::uint32_t backlog, bool shared) {
  auto cm_id = add(CmId());
  cm_id->kind = CmId::Kind::listener;
  cm_id->registered = true;
  cm_id->port = port;
  submit({.kind = Request::Kind::listen,
          .handle = cm_id->handle,
          .space = space,
          .port = port,
          .backlog = backlog,
          .shared = shared});
  return cm_id;
}

std::shared_ptr<CmId> CmClient::connect(std::uint32_t qp, const IpAddress& peer, std::uint16_t port,
                                        const ConnectOptions& options) {
  if (peer.is_multicast())
    throw std::invalid_argument(fmt::format("{} is a multicast group, which takes no connection", peer.to_string()));
  control::Offer offer = offer_for(qp, options, wire::CmKind::req);
  if (offer.type == QpType::xrc_target && !options.fixed)
    throw std::invalid_argument("an XRC target only accepts; connect from the initiator");
  if (offer.type == QpType::rc && options.recovery == Recovery::selective) offer.qkey = wire::asks_for_selective;
  if (is_mrc(qp)) offer.qkey = wire::mrc::asks_for_mrc;
  if (options.fixed) check_range("the peer's QP", options.fixed->qp, 0, wire::multicast_qp - 1);
  const std::optional<MacAddress> mac = options.fixed.value_or(FixedPeer{}).mac;
  const Path known = mac ? engine_.path_to(peer, *mac) : Path{};
  auto cm_id = mac ? add(CmId()) : look_up(peer, options.path);
  cm_id->kind = CmId::Kind::connection;
  cm_id->port = port;
  cm_id->options = options;
  cm_id->own = offer;
  if (offer.type != QpType::ud) by_qp_[qp] = cm_id.get();
  if (mac) on_resolved(*cm_id, known);
  return cm_id;
}

std::shared_ptr<CmId> CmClient::take_request(CmId& listener) {
  if (listener.requests.empty()) return nullptr;
  const Notice request = listener.requests.front();
  listener.requests.pop_front();
  auto cm_id = by_handle_[request.handle] = std::make_shared<CmId>();
  cm_id->handle = request.handle;
  cm_id->registered = cm_id->incoming = true;
  cm_id->port = request.port;
  cm_id->path = request.path;
  cm_id->peer = request.offer;
  return cm_id;
}

void CmClient::accept(CmId& cm_id, std::uint32_t qp, const ConnectOptions& options) {
  control::Offer offer = offer_for(qp, options, wire::CmKind::rep);
  if (offer.type != peer_type_of(cm_id.peer.type))
    throw std::invalid_argument(fmt::format(
        "the peer's QP is {}, and this one is {}; accept with a QP of the request's type{}", name_of(cm_id.peer.type),
        name_of(offer.type), is_xrc(cm_id.peer.type) ? ", made in an XrcDomain" : ""));
  if (is_mrc(qp) != (cm_id.peer.type == QpType::rc && cm_id.peer.qkey == wire::mrc::asks_for_mrc))
    throw std::invalid_argument("only one of the two QPs is MRC; accept with a QP of the request's type");
  if (is_mrc(qp)) offer.qkey = wire::mrc::agrees_to_mrc;
  if (cm_id.state != ConnectionState::connecting) return;
  offer.responder_resources = std::min(offer.responder_resources, cm_id.peer.initiator_depth);
  offer.initiator_depth = std::min(offer.initiator_depth, cm_id.peer.responder_resources);
  if (offer.type == QpType::rc && options.accepts_selective && cm_id.peer.qkey == wire::asks_for_selective)
    offer.qkey = wire::agrees_to_selective;
  cm_id.options = options;
  cm_id.own = offer;
  cm_id.path.vlan.priority = options.path.priority.value_or(cm_id.path.vlan.priority);
  if (offer.type != QpType::ud) {
    start_receiving(cm_id);
    by_qp_[qp] = &cm_id;
  }
  submit({.kind = Request::Kind::accept, .handle = cm_id.handle, .offer = offer});
}

void CmClient::reject(CmId& cm_id, const PrivateData& private_data) {
  const wire::CmKind answer = cm_id.peer.type == QpType::ud ? wire::CmKind::sidr_rep : wire::CmKind::rej;
  check_range("the private data's size", private_data.size(), 0, wire::private_data_room(answer));
  submit({.kind = Request::Kind::reject, .handle = cm_id.handle, .offer = {.private_data = private_data}});
}

void CmClient::close(CmId& cm_id) {
  if (cm_id.state >= ConnectionState::closing) return;
  release_qp(cm_id);
  if (cm_id.registered) submit({.kind = Request::Kind::close, .handle = cm_id.handle});
  for (const Notice& request : cm_id.requests) submit({.kind = Request::Kind::close, .handle = request.handle});
  cm_id.requests.clear();

  const bool awaits_notice = cm_id.registered && cm_id.kind == CmId::Kind::connection;
  cm_id.state = awaits_notice ? ConnectionState::closing : ConnectionState::closed;
  if (awaits_notice)
    ++closing_;
  else
    by_handle_.erase(control::Handle{cm_id.handle});
}

void CmClient::close_connection_of(std::uint32_t qp) {
  if (const auto found = by_qp_.find(qp); found != by_qp_.end()) close(*found->second);
}

void CmClient::on_notice(const Notice& notice) {
  const auto found = by_handle_.find(notice.handle);
  if (found == by_handle_.end()) {
    on_unknown_handle(notice);
    return;
  }
  const std::shared_ptr<CmId> cm_id = found->second;
  const bool is_lookup_answer = (cm_id->incoming ? cm_id->peer : cm_id->own).type == QpType::ud &&
                                (notice.kind == Notice::Kind::accepted || notice.kind == Notice::Kind::established);
  if (notice.kind == Notice::Kind::closed || (is_lookup_answer && cm_id->state == ConnectionState::closing)) {
    on_closed(*cm_id, notice);
  } else if (cm_id->state != ConnectionState::connecting) {
    return;
  } else if (is_lookup_answer) {
    if (!cm_id->incoming) cm_id->peer = notice.offer;
    cm_id->peer_address.emplace(cm_id->path);
    cm_id->registered = false;
    cm_id->state = ConnectionState::established;
  } else if (notice.kind == Notice::Kind::resolved) {
    on_resolved(*cm_id, notice.path);
  } else if (notice.kind == Notice::Kind::listening) {
    cm_id->port = notice.port;
    cm_id->state = ConnectionState::established;
  } else if (notice.kind == Notice::Kind::accepted) {
    on_accepted(*cm_id, notice);
  } else {
    start_sending(*cm_id);
  }
}

/// A connection that a peer asks for is known only to its listener until the application takes it.
void CmClient::on_unknown_handle(const Notice& notice) {
  const auto listener = by_handle_.find(notice.listener);
  if (listener == by_handle_.end()) {
    if (notice.kind == Notice::Kind::requested) submit({.kind = Request::Kind::close, .handle = notice.handle});
  } else if (notice.kind == Notice::Kind::requested) {
    listener->second->requests.push_back(notice);
  } else {
    std::erase_if(listener->second->requests, [&](const Notice& request) { return request.handle == notice.handle; });
  }
}

void CmClient::on_resolved(CmId& cm_id, const Path& path) {
  const PathOptions& options = cm_id.options.path;
  cm_id.path = path;
  cm_id.path.version = options.version;
  cm_id.path.traffic_class = options.traffic_class;
  cm_id.path.hop_limit = options.hop_limit;
  cm_id.path.flow_label = options.flow_label;
  cm_id.path.vlan.priority = options.priority.value_or(path.vlan.priority);
  if (cm_id.kind == CmId::Kind::lookup) {
    cm_id.state = ConnectionState::established;
    return;
  }
  if (cm_id.options.fixed) {
    join_fixed_peer(cm_id, *cm_id.options.fixed);
    return;
  }
  const std::uint32_t fitting = wire::largest_path_mtu(engine_.link(path.link).mtu());
  cm_id.own.path_mtu = cm_id.options.path_mtu == 0 ? fitting : std::min(cm_id.options.path_mtu, fitting);
  cm_id.registered = true;
  submit({.kind = Request::Kind::connect,
          .handle = cm_id.handle,
          .path = cm_id.path,
          .space = port_space_of(cm_id.own.type),
          .port = cm_id.port,
          .offer = cm_id.own});
}

void CmClient::join_fixed_peer(CmId& cm_id, const FixedPeer& fixed) {
  const std::uint32_t usual_mtu = std::min(1024U, wire::largest_path_mtu(engine_.link(cm_id.path.link).mtu()));
  cm_id.own.psn = fixed.psn;
  cm_id.peer = cm_id.own;
  cm_id.peer.qp = fixed.qp;
  if (is_xrc(cm_id.own.type)) cm_id.peer.responder_resources = cm_id.own.initiator_depth;
  cm_id.peer.qkey = fixed.qkey;
  cm_id.peer.path_mtu = cm_id.options.path_mtu != 0 ? cm_id.options.path_mtu : usual_mtu;
  cm_id.peer.private_data = {};
  if (cm_id.own.type == QpType::ud) {
    cm_id.peer_address.emplace(cm_id.path);
    cm_id.state = ConnectionState::established;
    return;
  }
  start_receiving(cm_id);
  start_sending(cm_id);
}

void CmClient::on_accepted(CmId& cm_id, const Notice& notice) {
  cm_id.path = notice.path;
  cm_id.peer = notice.offer;
  try {
    if (is_mrc(cm_id.own.qp) && cm_id.peer.qkey != wire::mrc::agrees_to_mrc)
      throw std::invalid_argument("it does not speak MRC; use RC, or set the QPs up by hand");
    check_range("its QP number", cm_id.peer.qp, wire::cm_qp + 1, wire::multicast_qp - 1);
    start_receiving(cm_id);
  } catch (const std::invalid_argument& refusal) {
    cm_id.error = fmt::format("cannot use the answer of {}: {}", cm_id.path.destination.to_string(), refusal.what());
    close(cm_id);
    return;
  }
  start_sending(cm_id);
  submit({.kind = Request::Kind::confirm, .handle = cm_id.handle});
}

void CmClient::on_closed(CmId& cm_id, const Notice& notice) {
  if (cm_id.state == ConnectionState::closing) {
    --closing_;
  } else {
    release_qp(cm_id);
    cm_id.reject_reason = notice.reject_reason;
    if (notice.failure == Failure::rejected) cm_id.peer.private_data = notice.offer.private_data;
    cm_id.error = describe_failure(cm_id, notice);
  }
  cm_id.state = ConnectionState::closed;
  by_handle_.erase(notice.handle);
}

void CmClient::establish_by_data() {
  for (const std::uint32_t qp : std::exchange(engine_.environment().newly_established, {})) {
    const auto found = by_qp_.find(qp);
    if (found == by_qp_.end() || !found->second->incoming || found->second->state != ConnectionState::connecting)
      continue;
    submit({.kind = Request::Kind::data_arrived, .handle = found->second->handle});
    start_sending(*found->second);
  }
}

std::shared_ptr<CmId> CmClient::add(CmId cm_id) {
  const auto handle = cm_id.handle = control::Handle{++last_handle_};
  return by_handle_[handle] = std::make_shared<CmId>(std::move(cm_id));
}

void CmClient::submit(const Request& request) {
  channel_.submit(request);
  submitted_ = true;
}

control::Offer CmClient::offer_for(std::uint32_t qp, const ConnectOptions& options, wire::CmKind message) {
  const transport::Qp& own = *engine_.find_qp(qp);
  const bool connects = message == wire::CmKind::req;
  if (own.type() == QpType::ud)
    message = connects ? wire::CmKind::sidr_req : wire::CmKind::sidr_rep;
  else if (own.state() != QpState::init || by_qp_.contains(qp))
    throw std::invalid_argument(fmt::format("QP {:#x} is in use or not in INIT; connect a new QP", qp));
  check_range("the private data's size", options.private_data.size(), 0,
              wire::private_data_room(message) - (connects ? wire::CmIpHeader::size : 0));
  if (options.path_mtu != 0) wire::check_path_mtu(options.path_mtu, engine_.link(0).mtu());
  const auto checked = [](std::string_view name, std::uint8_t value, std::uint8_t most) {
    return static_cast<std::uint8_t>(check_range(name, value, 0, most));
  };
  if (options.congestion) options.congestion->validate();
  checked("min_rnr_timer", options.min_rnr_timer, 31);
  const std::uint8_t reads = is_reliable(own.type()) ? limits::max_rd_atomic : 0;
  constexpr std::uint8_t none = 0;
  return {
      // The connection manager knows no MRC, so the Q_Key says that.
      .type = is_mrc(qp) ? QpType::rc : own.type(),
      .qp = qp,
      .psn = options.first_psn.value_or(Psn(entropy_())),
      .qkey = own.attributes().qkey,
      .responder_resources = std::min(options.responder_resources, own.type() == QpType::xrc_initiator ? none : reads),
      .initiator_depth = std::min(options.initiator_depth, own.type() == QpType::xrc_target ? none : reads),
      .timeout = checked("timeout", options.timeout, 31),
      .retry_count = checked("retry_count", options.retry_count, 7),
      .rnr_retry = checked("rnr_retry", options.rnr_retry, 7),
      .srq = own.setup().srq != nullptr || own.type() == QpType::xrc_target,
      .private_data = options.private_data};
}

void CmClient::start_receiving(const CmId& cm_id) {
  QpChange change{.state = QpState::rtr,
                  .path = cm_id.path,
                  .path_mtu = cm_id.peer.path_mtu,
                  .dest_qp = cm_id.peer.qp,
                  .receive_psn = cm_id.own.psn,
                  .congestion = cm_id.options.congestion};
  if (cm_id.own.type == QpType::rc && !is_mrc(cm_id.own.qp)) change.recovery = agreed_recovery(cm_id);
  if (is_reliable(cm_id.own.type)) {
    change.max_dest_rd_atomic = cm_id.own.responder_resources;
    change.min_rnr_timer = cm_id.options.min_rnr_timer;
  }
  engine_.modify_qp(*engine_.find_qp(cm_id.own.qp), change);
}

void CmClient::start_sending(CmId& cm_id) {
  cm_id.state = ConnectionState::established;
  engine::ScheduledQp& qp = *engine_.find_qp(cm_id.own.qp);
  // Its first packet may already have put it in error.
  if (qp.state() != QpState::rtr) return;
  QpChange change{.state = QpState::rts, .send_psn = cm_id.peer.psn};
  if (is_reliable(cm_id.own.type)) {
    change.timeout = cm_id.peer.timeout;
    change.retry_count = cm_id.peer.retry_count;
    change.rnr_retry = cm_id.peer.rnr_retry;
    change.max_rd_atomic = std::min(cm_id.own.initiator_depth, cm_id.peer.responder_resources);
    change.adaptive_retransmit = cm_id.options.adaptive_retransmit;
  }
  engine_.modify_qp(qp, change);
  if (cm_id.options.fixed && cm_id.options.fixed->finds_psn) qp.find_peers_psn();
}

/// A QP that never got as far as the peer stays in INIT, and can try again.
void CmClient::release_qp(CmId& cm_id) {
  const auto found = by_qp_.find(cm_id.own.qp);
  if (found == by_qp_.end() || found->second != &cm_id) return;
  by_qp_.erase(found);
  engine::ScheduledQp& qp = *engine_.find_qp(cm_id.own.qp);
  if (qp.state() > QpState::init) engine_.modify_qp(qp, {.state = QpState::error});
}

}  // namespace uroce::api
