#include "exchanges.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/api/failure_text.hpp>
#include <uroce/wire/selective_ack.hpp>

namespace uroce::api {

using control::Failure;
using control::Notice;
using control::Request;

namespace {

PortSpace port_space_of(QpType type) {
  if (type == QpType::rc) return PortSpace::tcp;
  return type == QpType::uc ? PortSpace::ib : PortSpace::udp;
}

Recovery agreed_recovery(const Exchange& exchange) {
  const control::Offer& req = exchange.incoming ? exchange.peer : exchange.own;
  const control::Offer& rep = exchange.incoming ? exchange.own : exchange.peer;
  const bool agreed = req.qkey == wire::asks_for_selective && rep.qkey == wire::agrees_to_selective;
  return agreed && !exchange.options.fixed ? Recovery::selective : Recovery::go_back_n;
}

}  // namespace

std::shared_ptr<Exchange> Exchanges::look_up(const IpAddress& peer, const PathOptions& options) {
  if (peer.is_zero()) throw std::invalid_argument("the peer's address is zero; give its IP address");
  check_range("flow_label", options.flow_label, 0, 0xFFFFF);
  auto exchange = add(Exchange());
  exchange->kind = Exchange::Kind::lookup;
  exchange->path.destination = peer;
  exchange->options.path = options;
  submit({.kind = Request::Kind::resolve, .handle = exchange->handle, .path = exchange->path});
  return exchange;
}

std::shared_ptr<Exchange> Exchanges::listen(PortSpace space, std::uint16_t port, std::uint32_t backlog, bool shared) {
  auto exchange = add(Exchange());
  exchange->kind = Exchange::Kind::listener;
  exchange->registered = true;
  exchange->port = port;
  submit({.kind = Request::Kind::listen,
          .handle = exchange->handle,
          .space = space,
          .port = port,
          .backlog = backlog,
          .shared = shared});
  return exchange;
}

std::shared_ptr<Exchange> Exchanges::connect(std::uint32_t qp, const IpAddress& peer, std::uint16_t port,
                                             const ConnectOptions& options) {
  if (peer.is_multicast())
    throw std::invalid_argument(fmt::format("{} is a multicast group, which takes no connection", peer.to_string()));
  control::Offer offer = offer_for(qp, options, wire::CmKind::req);
  if (offer.type == QpType::rc && options.recovery == Recovery::selective) offer.qkey = wire::asks_for_selective;
  if (options.fixed) check_range("the peer's QP", options.fixed->qp, 0, wire::multicast_qp - 1);
  const std::optional<MacAddress> mac = options.fixed.value_or(FixedPeer{}).mac;
  const Path known = mac ? engine_.path_to(peer, *mac) : Path{};
  auto exchange = mac ? add(Exchange()) : look_up(peer, options.path);
  exchange->kind = Exchange::Kind::connection;
  exchange->port = port;
  exchange->options = options;
  exchange->own = offer;
  if (offer.type != QpType::ud) by_qp_[qp] = exchange.get();
  if (mac) on_resolved(*exchange, known);
  return exchange;
}

std::shared_ptr<Exchange> Exchanges::take_request(Exchange& listener) {
  if (listener.requests.empty()) return nullptr;
  const Notice request = listener.requests.front();
  listener.requests.pop_front();
  auto exchange = by_handle_[request.handle] = std::make_shared<Exchange>();
  exchange->handle = request.handle;
  exchange->registered = exchange->incoming = true;
  exchange->port = request.port;
  exchange->path = request.path;
  exchange->peer = request.offer;
  return exchange;
}

void Exchanges::accept(Exchange& exchange, std::uint32_t qp, const ConnectOptions& options) {
  control::Offer offer = offer_for(qp, options, wire::CmKind::rep);
  if (offer.type != exchange.peer.type)
    throw std::invalid_argument(
        fmt::format("the peer's QP is {}, and this one is {}; accept with a QP of the request's type",
                    name_of(exchange.peer.type), name_of(offer.type)));
  if (exchange.state != ConnectionState::connecting) return;
  offer.responder_resources = std::min(offer.responder_resources, exchange.peer.initiator_depth);
  offer.initiator_depth = std::min(offer.initiator_depth, exchange.peer.responder_resources);
  if (offer.type == QpType::rc && options.accepts_selective && exchange.peer.qkey == wire::asks_for_selective)
    offer.qkey = wire::agrees_to_selective;
  exchange.options = options;
  exchange.own = offer;
  exchange.path.vlan.priority = options.path.priority.value_or(exchange.path.vlan.priority);
  if (offer.type != QpType::ud) {
    start_receiving(exchange);
    by_qp_[qp] = &exchange;
  }
  submit({.kind = Request::Kind::accept, .handle = exchange.handle, .offer = offer});
}

void Exchanges::reject(Exchange& exchange, const PrivateData& private_data) {
  const wire::CmKind answer = exchange.peer.type == QpType::ud ? wire::CmKind::sidr_rep : wire::CmKind::rej;
  check_range("the private data's size", private_data.size(), 0, wire::private_data_room(answer));
  submit({.kind = Request::Kind::reject, .handle = exchange.handle, .offer = {.private_data = private_data}});
}

void Exchanges::close(Exchange& exchange) {
  if (exchange.state >= ConnectionState::closing) return;
  release_qp(exchange);
  if (exchange.registered) submit({.kind = Request::Kind::close, .handle = exchange.handle});
  for (const Notice& request : exchange.requests) submit({.kind = Request::Kind::close, .handle = request.handle});
  exchange.requests.clear();

  const bool awaits_notice = exchange.registered && exchange.kind == Exchange::Kind::connection;
  exchange.state = awaits_notice ? ConnectionState::closing : ConnectionState::closed;
  if (awaits_notice)
    ++closing_;
  else
    by_handle_.erase(control::Handle{exchange.handle});
}

void Exchanges::close_connection_of(std::uint32_t qp) {
  if (const auto found = by_qp_.find(qp); found != by_qp_.end()) close(*found->second);
}

void Exchanges::on_notice(const Notice& notice) {
  const auto found = by_handle_.find(notice.handle);
  if (found == by_handle_.end()) {
    on_unknown_handle(notice);
    return;
  }
  const std::shared_ptr<Exchange> exchange = found->second;
  const bool is_lookup_answer = (exchange->incoming ? exchange->peer : exchange->own).type == QpType::ud &&
                                (notice.kind == Notice::Kind::accepted || notice.kind == Notice::Kind::established);
  if (notice.kind == Notice::Kind::closed || (is_lookup_answer && exchange->state == ConnectionState::closing)) {
    on_closed(*exchange, notice);
  } else if (exchange->state != ConnectionState::connecting) {
    return;
  } else if (is_lookup_answer) {
    if (!exchange->incoming) exchange->peer = notice.offer;
    exchange->peer_address.emplace(exchange->path);
    exchange->registered = false;
    exchange->state = ConnectionState::established;
  } else if (notice.kind == Notice::Kind::resolved) {
    on_resolved(*exchange, notice.path);
  } else if (notice.kind == Notice::Kind::listening) {
    exchange->port = notice.port;
    exchange->state = ConnectionState::established;
  } else if (notice.kind == Notice::Kind::accepted) {
    on_accepted(*exchange, notice);
  } else {
    start_sending(*exchange);
  }
}

/// A connection that a peer asks for is known only to its listener until the application takes it.
void Exchanges::on_unknown_handle(const Notice& notice) {
  const auto listener = by_handle_.find(notice.listener);
  if (listener == by_handle_.end()) {
    if (notice.kind == Notice::Kind::requested) submit({.kind = Request::Kind::close, .handle = notice.handle});
  } else if (notice.kind == Notice::Kind::requested) {
    listener->second->requests.push_back(notice);
  } else {
    std::erase_if(listener->second->requests, [&](const Notice& request) { return request.handle == notice.handle; });
  }
}

void Exchanges::on_resolved(Exchange& exchange, const Path& path) {
  const PathOptions& options = exchange.options.path;
  exchange.path = path;
  exchange.path.version = options.version;
  exchange.path.traffic_class = options.traffic_class;
  exchange.path.hop_limit = options.hop_limit;
  exchange.path.flow_label = options.flow_label;
  exchange.path.vlan.priority = options.priority.value_or(path.vlan.priority);
  if (exchange.kind == Exchange::Kind::lookup) {
    exchange.state = ConnectionState::established;
    return;
  }
  if (exchange.options.fixed) {
    join_fixed_peer(exchange, *exchange.options.fixed);
    return;
  }
  const std::uint32_t fitting = wire::largest_path_mtu(engine_.link(path.link).mtu());
  exchange.own.path_mtu = exchange.options.path_mtu == 0 ? fitting : std::min(exchange.options.path_mtu, fitting);
  exchange.registered = true;
  submit({.kind = Request::Kind::connect,
          .handle = exchange.handle,
          .path = exchange.path,
          .space = port_space_of(exchange.own.type),
          .port = exchange.port,
          .offer = exchange.own});
}

void Exchanges::join_fixed_peer(Exchange& exchange, const FixedPeer& fixed) {
  const std::uint32_t usual_mtu = std::min(1024U, wire::largest_path_mtu(engine_.link(exchange.path.link).mtu()));
  exchange.own.psn = fixed.psn;
  exchange.peer = exchange.own;
  exchange.peer.qp = fixed.qp;
  exchange.peer.qkey = fixed.qkey;
  exchange.peer.path_mtu = exchange.options.path_mtu != 0 ? exchange.options.path_mtu : usual_mtu;
  exchange.peer.private_data = {};
  if (exchange.own.type == QpType::ud) {
    exchange.peer_address.emplace(exchange.path);
    exchange.state = ConnectionState::established;
    return;
  }
  start_receiving(exchange);
  start_sending(exchange);
}

void Exchanges::on_accepted(Exchange& exchange, const Notice& notice) {
  exchange.path = notice.path;
  exchange.peer = notice.offer;
  try {
    check_range("its QP number", exchange.peer.qp, wire::cm_qp + 1, wire::multicast_qp - 1);
    start_receiving(exchange);
  } catch (const std::invalid_argument& refusal) {
    exchange.error =
        fmt::format("cannot use the answer of {}: {}", exchange.path.destination.to_string(), refusal.what());
    close(exchange);
    return;
  }
  start_sending(exchange);
  submit({.kind = Request::Kind::confirm, .handle = exchange.handle});
}

void Exchanges::on_closed(Exchange& exchange, const Notice& notice) {
  if (exchange.state == ConnectionState::closing) {
    --closing_;
  } else {
    release_qp(exchange);
    exchange.reject_reason = notice.reject_reason;
    if (notice.failure == Failure::rejected) exchange.peer.private_data = notice.offer.private_data;
    exchange.error = describe_failure(exchange, notice);
  }
  exchange.state = ConnectionState::closed;
  by_handle_.erase(notice.handle);
}

void Exchanges::establish_by_data() {
  for (const std::uint32_t qp : std::exchange(engine_.environment().newly_established, {})) {
    const auto found = by_qp_.find(qp);
    if (found == by_qp_.end() || !found->second->incoming || found->second->state != ConnectionState::connecting)
      continue;
    submit({.kind = Request::Kind::data_arrived, .handle = found->second->handle});
    start_sending(*found->second);
  }
}

std::shared_ptr<Exchange> Exchanges::add(Exchange exchange) {
  const auto handle = exchange.handle = control::Handle{++last_handle_};
  return by_handle_[handle] = std::make_shared<Exchange>(std::move(exchange));
}

void Exchanges::submit(const Request& request) {
  channel_.submit(request);
  submitted_ = true;
}

control::Offer Exchanges::offer_for(std::uint32_t qp, const ConnectOptions& options, wire::CmKind message) {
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
  const std::uint8_t reads = own.type() == QpType::rc ? limits::max_rd_atomic : 0;
  return {.type = own.type(),
          .qp = qp,
          .psn = options.first_psn.value_or(Psn(entropy_())),
          .qkey = own.attributes().qkey,
          .responder_resources = std::min(options.responder_resources, reads),
          .initiator_depth = std::min(options.initiator_depth, reads),
          .timeout = checked("timeout", options.timeout, 31),
          .retry_count = checked("retry_count", options.retry_count, 7),
          .rnr_retry = checked("rnr_retry", options.rnr_retry, 7),
          .srq = own.setup().srq != nullptr,
          .private_data = options.private_data};
}

void Exchanges::start_receiving(const Exchange& exchange) {
  QpChange change{.state = QpState::rtr,
                  .path = exchange.path,
                  .path_mtu = exchange.peer.path_mtu,
                  .dest_qp = exchange.peer.qp,
                  .receive_psn = exchange.own.psn,
                  .congestion = exchange.options.congestion};
  if (exchange.own.type == QpType::rc) {
    change.max_dest_rd_atomic = exchange.own.responder_resources;
    change.recovery = agreed_recovery(exchange);
    change.min_rnr_timer = exchange.options.min_rnr_timer;
  }
  engine_.modify_qp(*engine_.find_qp(exchange.own.qp), change);
}

void Exchanges::start_sending(Exchange& exchange) {
  exchange.state = ConnectionState::established;
  engine::ScheduledQp& qp = *engine_.find_qp(exchange.own.qp);
  // Its first packet may already have put it in error.
  if (qp.state() != QpState::rtr) return;
  QpChange change{.state = QpState::rts, .send_psn = exchange.peer.psn};
  if (exchange.own.type == QpType::rc) {
    change.timeout = exchange.peer.timeout;
    change.retry_count = exchange.peer.retry_count;
    change.rnr_retry = exchange.peer.rnr_retry;
    change.max_rd_atomic = std::min(exchange.own.initiator_depth, exchange.peer.responder_resources);
    change.adaptive_retransmit = exchange.options.adaptive_retransmit;
  }
  engine_.modify_qp(qp, change);
}

/// A QP that never got as far as the peer stays in INIT, and can try again.
void Exchanges::release_qp(Exchange& exchange) {
  const auto found = by_qp_.find(exchange.own.qp);
  if (found == by_qp_.end() || found->second != &exchange) return;
  by_qp_.erase(found);
  engine::ScheduledQp& qp = *engine_.find_qp(exchange.own.qp);
  if (qp.state() > QpState::init) engine_.modify_qp(qp, {.state = QpState::error});
}

}  // namespace uroce::api
