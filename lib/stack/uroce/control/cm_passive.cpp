#include <uroce/wire/headers.hpp>

#include "connection_manager.hpp"

namespace uroce::control {

using wire::CmKind;
using wire::CmMessage;

void ConnectionManager::bind(const Request& request) {
  const auto is_free = [&](std::uint16_t port) { return ports_.is_free(wire::service_id(request.space, port)); };
  std::uint16_t port = request.port;
  for (int tries = 0; request.port == 0 && (port == 0 || !is_free(port)) && tries < 100; ++tries)
    port = ephemeral_port(entropy_());
  const bool listens = request.kind == Request::Kind::listen;
  const PortTable::Binding binding{.handle = request.handle,
                                   .service_id = wire::service_id(request.space, port),
                                   .address = request.path.source,
                                   .only_own_family = request.only_own_family,
                                   .reuses_address = request.reuses_address && !listens,
                                   .local = request.local,
                                   .is_listening = listens,
                                   .room = std::clamp(request.backlog, 1U, max_backlog)};
  const PortTable::Binding* rival = ports_.find(request.handle);
  if (rival == nullptr) rival = ports_.rival_of(binding);
  if (rival != nullptr) {
    outbox_.notices.push_back(
        {.handle = request.handle, .path = {.source = rival->address}, .port = port, .failure = Failure::port_in_use});
    return;
  }
  ports_.add(binding);
  outbox_.notices.push_back(
      {.kind = listens ? Notice::Kind::listening : Notice::Kind::bound, .handle = request.handle, .port = port});
}

void ConnectionManager::listen_on_bound(const Request& request) {
  PortTable::Binding* binding = ports_.find(request.handle);
  if (binding == nullptr || binding->is_listening) return;
  PortTable::Binding listener = *binding;
  listener.only_own_family = request.only_own_family;
  listener.reuses_address = false;
  listener.is_listening = true;
  listener.room = std::clamp(request.backlog, 1U, max_backlog);
  if (const PortTable::Binding* rival = ports_.rival_of(listener)) {
    outbox_.notices.push_back({.kind = Notice::Kind::bound,
                               .handle = request.handle,
                               .path = {.source = rival->address},
                               .failure = Failure::port_in_use});
    return;
  }
  *binding = listener;
  outbox_.notices.push_back({.kind = Notice::Kind::listening, .handle = request.handle});
}

void ConnectionManager::on_req(const CmMessage& req, const Path& from, Time now) {
  if (const auto known = by_peer_id_.find({from.destination, req.local_id}); known != by_peer_id_.end()) {
    on_repeated_req(*known->second, req);
    return;
  }
  const auto addresses = wire::CmIpHeader::parse(req.private_data.bytes());
  std::uint16_t reason = reason_to_refuse(req, from, now);
  if (reason == wire::reject_reason::no_listener && from.is_local() && asks_again_soon(req.local_id, now)) return;
  if (reason == 0 && (!addresses || addresses->destination != from.source)) reason = wire::reject_reason::consumer;
  if (reason != 0 || !addresses) {
    refuse(req, from, reason);
    return;
  }
  // A request that finds the backlog full gets no answer, as in Linux, so the peer asks again. Nor does one to a port
  // that is only bound, because some programs tell their peer the port before they listen on it.
  PortTable::Binding& listener = *ports_.find(req.service_id, from.source);
  if (!listener.is_listening || listener.room == 0) {
    if (from.is_local()) asks_again_soon(req.local_id, now, application_timeout);
    return;
  }
  --listener.room;

  Connection& connection = add(Handle{next_incoming_handle_++}, from, now);
  connection.state = State::req_received;
  connection.listener = listener.handle;
  connection.is_in_backlog = true;
  connection.peer_id = req.local_id;
  connection.is_lookup = req.kind == CmKind::sidr_req;
  connection.last = {
      .kind = CmKind::sidr_rep, .transaction = req.transaction, .local_id = req.local_id, .service_id = req.service_id};
  by_peer_id_[{from.destination, req.local_id}] = &connection;
  if (!connection.is_lookup) {
    connection.last = next_message(connection, CmKind::rep);
    connection.peer_qp = req.qp;
    by_peer_qp_[{from.destination, req.qp}] = &connection;
    connection.path.traffic_class = req.traffic_class;
    connection.path.flow_label = req.flow_label;
    if (req.hop_limit != 0) connection.path.hop_limit = req.hop_limit;
  }
  set_deadline(connection, now + application_timeout);

  Offer offer = offer_in(req);
  offer.private_data = req.private_data.bytes().subspan(wire::CmIpHeader::size);
  outbox_.notices.push_back({.kind = Notice::Kind::requested,
                             .handle = connection.handle,
                             .listener = listener.handle,
                             .path = connection.path,
                             .port = addresses->source_port,
                             .offer = offer});
}

/// Programs such as perftest count on a caller being slower than their peer's `listen`, as it is on a NIC.
bool ConnectionManager::asks_again_soon(std::uint32_t caller_id, Time now, Duration patience) {
  using namespace std::chrono_literals;
  const auto found = connections_.find(caller_id);
  if (found == connections_.end() || found->second.state != State::req_sent) return false;
  Connection& caller = found->second;
  if (now - caller.created > patience) return false;
  ++caller.retries_left;
  // At random, so that callers who find a short backlog full do not all come back together.
  set_deadline(caller, now + 2ms + (now - caller.created > listener_patience ? entropy_() % 256 * 1ms : 0ms));
  return true;
}

void ConnectionManager::on_repeated_req(Connection& connection, const CmMessage& req) {
  if (connection.state == State::req_received) {
    CmMessage mra = next_message(connection, CmKind::mra);
    mra.timeout = service_timeout_code;
    if (!connection.is_lookup) send(mra, connection.path);
  } else if (connection.state == State::rep_sent || connection.is_lookup || connection.last.kind == CmKind::rej) {
    send(connection.last, connection.path);
  } else if (connection.state == State::time_wait) {
    refuse(req, connection.path, wire::reject_reason::stale_connection);
  }
}

/// 0 if there is none. The checks are in Linux's order.
std::uint16_t ConnectionManager::reason_to_refuse(const CmMessage& req, const Path& from, Time now) {
  using namespace wire::reject_reason;
  const bool connects = req.kind == CmKind::req;
  if (connects && closed_as_stale({from.destination, req.qp}, now)) return stale_connection;
  const PortTable::Binding* listener = ports_.find(req.service_id, from.source);
  if (listener == nullptr || (from.is_local() && !listener->local)) return no_listener;
  if ((req.pkey | 0x8000) != wire::default_pkey) return invalid_gid;
  if (by_handle_.size() >= max_connections) return no_resources;

  const auto space = static_cast<PortSpace>(req.service_id >> 16);
  if (!connects) return space == PortSpace::tcp ? consumer : 0;
  if (req.sender_gid != from.destination || req.receiver_gid != from.source) return invalid_gid;
  if (!connecting_type(req)) return invalid_transport;
  if (req.mtu_code == 0 || path_mtu_of(req.mtu_code) > wire::largest_path_mtu(interfaces_[from.link].mtu))
    return invalid_mtu;
  const bool fits_space = space == PortSpace::ib || (space == PortSpace::tcp && req.transport == 0);
  return fits_space && req.qp > wire::cm_qp && req.qp != wire::multicast_qp ? 0 : consumer;
}

void ConnectionManager::refuse(const CmMessage& req, const Path& from, std::uint16_t reason) {
  CmMessage answer{.kind = CmKind::rej, .transaction = req.transaction, .remote_id = req.local_id, .reason = reason};
  if (req.kind == CmKind::sidr_req) {
    answer.kind = CmKind::sidr_rep;
    answer.local_id = req.local_id;
    answer.service_id = req.service_id;
    answer.reason =
        reason == wire::reject_reason::no_listener ? wire::sidr_status::unsupported : wire::sidr_status::rejected;
  } else if (reason == wire::reject_reason::invalid_mtu) {
    answer.info_length = 1;
    answer.info = std::uint64_t{mtu_code_of(wire::largest_path_mtu(interfaces_[from.link].mtu))} << 60;
  }
  send(answer, from);
}

void ConnectionManager::accept(Connection& connection, const Offer& offer, Time now) {
  connection.qp = offer.qp;
  put_offer(connection.last, offer, connection.path);
  if (connection.is_lookup) {
    send(connection.last, connection.path);
    finish(connection, now, {.kind = Notice::Kind::established});
  } else {
    send_until_answered(connection, State::rep_sent, connection.last, now);
  }
}

void ConnectionManager::establish(Connection& connection) {
  move_to(connection, State::established);
  outbox_.notices.push_back({.kind = Notice::Kind::established, .handle = connection.handle});
}

}  // namespace uroce::control
