#include <uroce/wire/headers.hpp>

#include "connection_manager.hpp"

namespace uroce::control {

using wire::CmKind;
using wire::CmMessage;

void ConnectionManager::listen(const Request& request) {
  const auto is_taken = [&](std::uint16_t port) { return listeners_.contains(wire::service_id(request.space, port)); };
  std::uint16_t port = request.port;
  for (int tries = 0; request.port == 0 && (port == 0 || is_taken(port)) && tries < 100; ++tries)
    port = ephemeral_port(entropy_());
  if (is_taken(port)) {
    outbox_.notices.push_back({.handle = request.handle, .port = port, .failure = Failure::port_in_use});
    return;
  }
  listeners_[wire::service_id(request.space, port)] = {request.handle, std::clamp(request.backlog, 1U, max_backlog),
                                                       request.local};
  outbox_.notices.push_back({.kind = Notice::Kind::listening, .handle = request.handle, .port = port});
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
  // A request that finds the backlog full gets no answer, as in TCP, so the peer asks again.
  Listener& listener = listeners_.at(req.service_id);
  if (listener.room == 0) return;
  --listener.room;

  Connection& connection = add(Handle{next_incoming_handle_++}, from, now);
  connection.state = State::req_received;
  connection.listener = listener.handle;
  connection.service_id = req.service_id;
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
bool ConnectionManager::asks_again_soon(std::uint32_t caller_id, Time now) {
  using namespace std::chrono_literals;
  const auto found = connections_.find(caller_id);
  if (found == connections_.end() || found->second.state != State::req_sent || now - found->second.created > 500ms)
    return false;
  ++found->second.retries_left;
  set_deadline(found->second, now + 2ms);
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
  const auto listener = listeners_.find(req.service_id);
  if (listener == listeners_.end() || (from.is_local() && !listener->second.local)) return no_listener;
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
