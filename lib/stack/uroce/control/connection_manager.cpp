#include "connection_manager.hpp"

#include <utility>

#include <uroce/wire/frame_builder.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::control {

using wire::CmKind;
using wire::CmMessage;

void ConnectionManager::on_request(const Request& request, Time now) {
  using enum Request::Kind;
  const auto found = by_handle_.find(request.handle);
  if (found == by_handle_.end()) {
    if (request.kind == listen || request.kind == bind) this->bind(request);
    if (request.kind == listen_on_bound) this->listen_on_bound(request);
    if (request.kind == connect) this->connect(request, now);
    if (request.kind == close) ports_.remove(request.handle);
    return;
  }
  Connection& connection = *found->second;
  const State state = connection.state;
  if (request.kind == accept && state == State::req_received) this->accept(connection, request.offer, now);
  if (request.kind == confirm && state == State::rep_received) this->confirm(connection);
  if (request.kind == data_arrived && state == State::rep_sent) establish(connection);
  if (request.kind == request_seen) leave_backlog(connection);
  if (request.kind == close) this->close(connection, now);
  if (request.kind == reject && state == State::req_received) {
    this->reject(connection, wire::reject_reason::consumer, request.offer.private_data);
    finish(connection, now);
  }
}

void ConnectionManager::on_message(const CmMessage& message, const Path& from, Time now) {
  Connection* connection = find(message.remote_id, from);
  const auto is_in = [&](State state) {
    return connection != nullptr && connection->state == state && connection->peer_id == message.local_id;
  };
  switch (message.kind) {
    case CmKind::req:
    case CmKind::sidr_req:
      on_req(message, from, now);
      break;
    case CmKind::rep:
      on_rep(message, from, now);
      break;
    case CmKind::sidr_rep:
      on_sidr_rep(message, from, now);
      break;
    case CmKind::rej:
      on_rej(message, from, now);
      break;
    case CmKind::dreq:
      on_dreq(message, from, now);
      break;
    case CmKind::mra:
      if (connection != nullptr) on_mra(*connection, message, now);
      break;
    case CmKind::rtu:
      if (is_in(State::rep_sent)) establish(*connection);
      break;
    case CmKind::drep:
      if (is_in(State::dreq_sent)) finish(*connection, now);
      break;
  }
}

Time ConnectionManager::poll(Time now) {
  while (!deadlines_.empty() && deadlines_.begin()->first <= now)
    on_timeout(connections_.at(deadlines_.begin()->second), now);
  deliver_looped(now);
  while (!in_time_wait_.empty() && in_time_wait_.front().first <= now) forget_oldest();
  return std::min(deadlines_.empty() ? never : deadlines_.begin()->first,
                  in_time_wait_.empty() ? never : in_time_wait_.front().first);
}

void ConnectionManager::on_timeout(Connection& connection, Time now) {
  if (connection.retries_left > 0) {
    --connection.retries_left;
    send(connection.last, connection.path);
    set_deadline(connection, now + wire::timeout_of(timeout_code));
  } else if (connection.state == State::dreq_sent) {
    finish(connection, now);
  } else {
    const Failure failure = connection.state == State::req_received ? Failure::left_waiting : Failure::no_answer;
    reject(connection, wire::reject_reason::timeout);
    finish(connection, now, {.failure = failure});
  }
}

void ConnectionManager::on_mra(Connection& connection, const CmMessage& mra, Time now) {
  const bool is_awaited = connection.state == (mra.subject == wire::CmSubject::req ? State::req_sent : State::rep_sent);
  // Retries go on, since a lost answer is repeated only when asked for again.
  if (is_awaited && mra.subject <= wire::CmSubject::rep && !connection.is_lookup) {
    const Duration left = std::min(wire::timeout_of(mra.timeout), connection.created + application_timeout - now);
    const std::int64_t more = left / wire::timeout_of(timeout_code);
    connection.retries_left = std::max<std::int64_t>(connection.retries_left, more);
  }
}

void ConnectionManager::on_rej(const CmMessage& rej, const Path& from, Time now) {
  Connection* connection = find(rej.remote_id, from);
  // A peer that gives up before our answer does not know our ID.
  if (const auto asked = by_peer_id_.find({from.destination, rej.local_id}); asked != by_peer_id_.end())
    connection = rej.remote_id == 0 ? asked->second : connection;
  if (connection == nullptr || connection->is_lookup || connection->state == State::time_wait) return;
  if (connection->state != State::req_sent && connection->peer_id != rej.local_id) return;
  if (connection->state == State::req_sent && retry_with_smaller_mtu(*connection, rej, now)) return;
  finish(*connection, now,
         {.failure = Failure::rejected, .reject_reason = rej.reason, .offer = {.private_data = rej.private_data}});
}

void ConnectionManager::on_dreq(const CmMessage& dreq, const Path& from, Time now) {
  Connection* connection = find(dreq.remote_id, from);
  if (connection != nullptr && connection->state != State::time_wait) {
    if (connection->state < State::rep_sent || connection->peer_id != dreq.local_id || connection->qp != dreq.qp)
      return;
    finish(*connection, now);
  }
  // Also for a connection that is gone: our first DREP may have been lost.
  send({.kind = CmKind::drep, .transaction = dreq.transaction, .local_id = dreq.remote_id, .remote_id = dreq.local_id},
       connection != nullptr ? connection->path : from);
}

void ConnectionManager::close(Connection& connection, Time now) {
  if (connection.state == State::dreq_sent) return;
  if (connection.state == State::req_received && connection.path.is_local() &&
      ports_.find(connection.listener) == nullptr && asks_again_soon(connection.peer_id, now)) {
    // The listener closed while this REQ was waiting. Another may be about to take the port, so forget the REQ and let
    // the sender retry.
    finish(connection, now);
    unlist(by_peer_id_, connection.peer_id, connection);
    return;
  }
  if (connection.state != State::established) {
    const bool unanswered = connection.state == State::req_sent;
    reject(connection, unanswered ? wire::reject_reason::timeout : wire::reject_reason::consumer);
    finish(connection, now);
    return;
  }
  CmMessage dreq = next_message(connection, CmKind::dreq);
  dreq.transaction = fresh_transaction();
  dreq.qp = connection.peer_qp;
  send_until_answered(connection, State::dreq_sent, dreq, now);
}

void ConnectionManager::reject(Connection& connection, std::uint16_t reason, const PrivateData& private_data) {
  CmMessage& answer = connection.last;
  if (connection.is_lookup) {
    if (connection.state != State::req_received) return;
    answer.reason = wire::sidr_status::rejected;
  } else {
    answer = next_message(connection, CmKind::rej);
    answer.reason = reason;
    answer.subject = wire::CmSubject::other;
    if (connection.state == State::req_received) answer.subject = wire::CmSubject::req;
    if (connection.state == State::rep_received) answer.subject = wire::CmSubject::rep;
    if (reason == wire::reject_reason::timeout) {
      answer.info = interfaces_[connection.path.link].mac.eui64();
      answer.info_length = sizeof answer.info;
    }
  }
  answer.private_data = private_data;
  send(answer, connection.path);
}

bool ConnectionManager::closed_as_stale(const PeerKey& peer_qp, Time now) {
  const auto found = by_peer_qp_.find(peer_qp);
  if (found == by_peer_qp_.end()) return false;
  if (found->second->state != State::time_wait) close(*found->second, now);
  return true;
}

ConnectionManager::Connection& ConnectionManager::add(Handle handle, const Path& path, Time now) {
  std::uint32_t id = entropy_();
  while (id == 0 || connections_.contains(id)) ++id;
  Connection& connection = connections_[id] = {.handle = handle, .id = id, .path = path, .created = now};
  return *(by_handle_[handle] = &connection);
}

ConnectionManager::Connection* ConnectionManager::find(std::uint32_t id, const Path& from) {
  const auto found = connections_.find(id);
  return found != connections_.end() && found->second.path.destination == from.destination ? &found->second : nullptr;
}

void ConnectionManager::leave_backlog(Connection& connection) {
  if (!std::exchange(connection.is_in_backlog, false)) return;
  if (PortTable::Binding* listener = ports_.find(connection.listener)) ++listener->room;
}

void ConnectionManager::move_to(Connection& connection, State state) {
  leave_backlog(connection);
  connection.state = state;
  connection.retries_left = 0;
  set_deadline(connection, never);
}

void ConnectionManager::finish(Connection& connection, Time now, Notice notice) {
  notice.handle = connection.handle;
  notice.listener = connection.listener;
  outbox_.notices.push_back(notice);
  by_handle_.erase(connection.handle);
  // A QP that was never connected may try again at once.
  if (connection.state < State::established) unlist(by_peer_qp_, connection.peer_qp, connection);
  move_to(connection, State::time_wait);
  if (in_time_wait_.size() == max_in_time_wait) forget_oldest();
  in_time_wait_.emplace_back(now + time_wait, &connection);
}

void ConnectionManager::forget_oldest() {
  const Connection& connection = *in_time_wait_.front().second;
  unlist(by_peer_id_, connection.peer_id, connection);
  unlist(by_peer_qp_, connection.peer_qp, connection);
  in_time_wait_.pop_front();
  connections_.erase(connections_.find(connection.id));
}

void ConnectionManager::unlist(PeerIndex& index, std::uint32_t number, const Connection& connection) {
  const auto found = index.find({connection.path.destination, number});
  if (found != index.end() && found->second == &connection) index.erase(found);
}

void ConnectionManager::set_deadline(Connection& connection, Time deadline) {
  deadlines_.erase({connection.deadline, connection.id});
  connection.deadline = deadline;
  if (deadline != never) deadlines_.emplace(deadline, connection.id);
}

CmMessage ConnectionManager::next_message(const Connection& connection, CmKind kind) {
  return {.kind = kind,
          .transaction = connection.last.transaction,
          .local_id = connection.id,
          .remote_id = connection.peer_id};
}

Offer ConnectionManager::offer_in(const CmMessage& message) {
  const QpType connected = connecting_type(message).value_or(QpType::rc);
  return {.type = message.kind >= CmKind::sidr_req ? QpType::ud : connected,
          .qp = message.qp,
          .psn = Psn(message.psn),
          .qkey = message.qkey,
          .path_mtu = path_mtu_of(message.mtu_code),
          .responder_resources = message.responder_resources,
          .initiator_depth = message.initiator_depth,
          .timeout = message.timeout,
          .retry_count = message.retry_count,
          .rnr_retry = message.rnr_retry,
          .srq = message.srq != 0,
          .private_data = message.private_data};
}

void ConnectionManager::put_offer(CmMessage& message, const Offer& offer, const Path& path) const {
  message.guid = interfaces_[path.link].mac.eui64();
  put_qp(message, offer.type, offer.qp);
  message.psn = offer.psn.value();
  message.qkey = offer.qkey;
  message.responder_resources = offer.responder_resources;
  message.initiator_depth = offer.initiator_depth;
  message.flow_control = offer.type == QpType::rc && !offer.srq ? 1 : 0;
  message.retry_count = offer.retry_count;
  message.rnr_retry = offer.rnr_retry;
  message.srq = offer.srq ? 1 : 0;
  message.private_data = offer.private_data;
}

void ConnectionManager::send(const CmMessage& message, Path path) {
  path.traffic_class &= ~wire::ecn_mask;
  if (path.is_local()) {
    std::swap(path.source, path.destination);
    // The message is encoded and decoded, so that it arrives as it would from the wire.
    if (const auto arrived = wire::parse_cm(wire::encode_cm(message))) looped_.emplace_back(*arrived, path);
    return;
  }
  const wire::Headers headers{.opcode = wire::cm_opcode,
                              .dest_qp = wire::cm_qp,
                              .psn = std::exchange(next_psn_, next_psn_ + 1),
                              .qkey = wire::cm_qkey,
                              .source_qp = wire::cm_qp};
  outbox_.send(path.link, wire::make_frame(path, headers, wire::encode_cm(message)));
}

void ConnectionManager::deliver_looped(Time now) {
  for (; !looped_.empty(); looped_.pop_front()) on_message(looped_.front().first, looped_.front().second, now);
}

void ConnectionManager::send_until_answered(Connection& connection, State state, const CmMessage& message, Time now) {
  move_to(connection, state);
  connection.last = message;
  connection.retries_left = retries;
  send(message, connection.path);
  set_deadline(connection, now + wire::timeout_of(timeout_code));
}

}  // namespace uroce::control
