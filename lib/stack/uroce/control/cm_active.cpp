#include <uroce/wire/headers.hpp>

#include "connection_manager.hpp"

namespace uroce::control {

using wire::CmKind;
using wire::CmMessage;

void ConnectionManager::connect(const Request& request, Time now) {
  if (by_handle_.size() >= max_connections) {
    outbox_.notices.push_back({.handle = request.handle, .failure = Failure::too_many});
    return;
  }
  Connection& connection = add(request.handle, request.path, now);
  Path& path = connection.path;
  const wire::CmIpHeader addresses{path.source, path.destination,
                                   request.source_port != 0 ? request.source_port : ephemeral_port(entropy_())};
  if (path.flow_label == 0) path.flow_label = (31 * addresses.source_port + request.port) & 0xFFFFF;
  connection.is_lookup = request.offer.type == QpType::ud;
  connection.qp = request.offer.qp;

  CmMessage req{.kind = connection.is_lookup ? CmKind::sidr_req : CmKind::req,
                .transaction = fresh_transaction(),
                .local_id = connection.id,
                .service_id = wire::service_id(request.space, request.port),
                .remote_cm_timeout = timeout_code,
                .local_cm_timeout = timeout_code,
                .mtu_code = mtu_code_of(request.offer.path_mtu),
                .cm_retries = retries,
                .sender_gid = path.source,
                .receiver_gid = path.destination,
                .flow_label = path.flow_label,
                .traffic_class = path.traffic_class,
                .hop_limit = path.hop_limit,
                .service_level = path.vlan.priority,
                .timeout = request.offer.timeout};
  put_offer(req, request.offer, path);
  req.private_data = addresses.followed_by(request.offer.private_data.bytes());
  send_until_answered(connection, State::req_sent, req, now);
}

bool ConnectionManager::retry_with_smaller_mtu(Connection& connection, const CmMessage& rej, Time now) {
  CmMessage req = connection.last;
  if (rej.reason != wire::reject_reason::invalid_mtu || req.mtu_code <= 1) return false;
  const std::uint8_t wanted = rej.info_length > 0 ? rej.info >> 60 : 0;
  req.mtu_code = wanted >= 1 && wanted < req.mtu_code ? wanted : req.mtu_code - 1;
  req.transaction = fresh_transaction();

  // Under a new ID, so that neither a copy of the REQ nor a copy of the REJ can be taken for part of this attempt.
  set_deadline(connection, never);
  Connection& retry = add(connection.handle, connection.path, connection.created);
  retry.qp = connection.qp;
  req.local_id = retry.id;
  connections_.erase(connections_.find(connection.id));
  send_until_answered(retry, State::req_sent, req, now);
  return true;
}

void ConnectionManager::on_rep(const CmMessage& rep, const Path& from, Time now) {
  Connection* connection = find(rep.remote_id, from);
  if (connection == nullptr || connection->is_lookup) return;
  if (connection->state != State::req_sent) {
    if (connection->state == State::rep_received) {
      CmMessage mra = next_message(*connection, CmKind::mra);
      mra.subject = wire::CmSubject::rep;
      mra.timeout = service_timeout_code;
      send(mra, connection->path);
    } else if (connection->last.kind == CmKind::rtu || connection->last.kind == CmKind::rej) {
      send(connection->last, connection->path);
    }
    return;
  }

  move_to(*connection, State::rep_received);
  connection->peer_id = rep.local_id;
  const std::uint32_t peer_qp = connection->peer_qp = accepting_qp(connection->last, rep);
  if (closed_as_stale({from.destination, peer_qp}, now)) {
    reject(*connection, wire::reject_reason::stale_connection);
    finish(*connection, now, {.failure = Failure::rejected, .reject_reason = wire::reject_reason::stale_connection});
    return;
  }
  by_peer_qp_[{from.destination, peer_qp}] = connection;
  set_deadline(*connection, now + application_timeout);

  // The REQ's transport, MTU, timeout and retry count serve both ends.
  const Offer asked = offer_in(connection->last);
  Offer offer = offer_in(rep);
  offer.type = peer_type_of(asked.type);
  offer.qp = peer_qp;
  offer.path_mtu = asked.path_mtu;
  offer.timeout = asked.timeout;
  offer.retry_count = asked.retry_count;
  outbox_.notices.push_back(
      {.kind = Notice::Kind::accepted, .handle = connection->handle, .path = connection->path, .offer = offer});
}

void ConnectionManager::confirm(Connection& connection) {
  move_to(connection, State::established);
  connection.last = next_message(connection, CmKind::rtu);
  send(connection.last, connection.path);
}

void ConnectionManager::on_sidr_rep(const CmMessage& rep, const Path& from, Time now) {
  Connection* connection = find(rep.local_id, from);
  if (connection == nullptr || !connection->is_lookup || connection->state != State::req_sent) return;
  Notice notice{.kind = Notice::Kind::accepted, .path = connection->path, .offer = offer_in(rep)};
  if (rep.reason != wire::sidr_status::ok) {
    notice.kind = Notice::Kind::closed;
    notice.failure = Failure::rejected;
    notice.reject_reason =
        rep.reason == wire::sidr_status::unsupported ? wire::reject_reason::no_listener : wire::reject_reason::consumer;
  }
  finish(*connection, now, notice);
}

}  // namespace uroce::control
