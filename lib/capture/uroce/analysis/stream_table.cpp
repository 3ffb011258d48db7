#include "stream_table.hpp"

#include <uroce/inspect/summary.hpp>

namespace uroce::analysis {
namespace {

constexpr unsigned block_bits = 6;
/// So that thousands of QPs with the same PSNs cost no more than a few.
constexpr std::size_t max_candidates = 16;

bool may_answer(const Stream& requester, Psn psn) {
  const std::int32_t behind = requester.last_request_psn - psn;
  return behind >= 0 && (psn - requester.oldest_request >= 0 || requester.totals.packets > longest_unanswered) &&
         behind < longest_unanswered;
}

Connection connection_of(const Stream& stream) {
  Connection connection{inspect::transport_name(stream.service), stream.pairing, stream.mtu(), {stream.totals}};
  if (stream.peer == nullptr) return connection;
  if (connection.transport.empty()) connection.transport = inspect::transport_name(stream.peer->service);
  // The stream to the end that connected is opened first.
  connection.directions.insert(connection.directions.begin() + (stream.pairing == Pairing::cm ? 0 : 1),
                               stream.peer->totals);
  return connection;
}

}  // namespace

Stream* StreamTable::find(const wire::Packet& packet, bool may_add) {
  if (last_found_ != nullptr && last_found_->totals.dest_qp == packet.headers.dest_qp &&
      last_found_->totals.source == packet.ip.source && last_found_->totals.destination == packet.ip.destination)
    return last_found_;
  const Hosts hosts(packet.ip.source, packet.ip.destination);
  if (const auto found = current_.find({packet.headers.dest_qp, hosts}); found != current_.end())
    return last_found_ = found->second;
  return may_add ? open(hosts, packet.headers.dest_qp) : nullptr;
}

Stream* StreamTable::open(const Hosts& hosts, std::uint32_t qp) {
  last_found_ = nullptr;
  if (streams_.size() == max_streams) {
    has_overflowed_ = true;
    current_.erase({qp, hosts});
    return nullptr;
  }
  Stream& stream = streams_.emplace_back();
  stream.totals = {.source = hosts.first, .destination = hosts.second, .dest_qp = qp};
  stream.index = streams_.size() - 1;
  stream.route = &routes_[hosts];
  stream.route_back = &routes_[{hosts.second, hosts.first}];
  ++stream.route->streams;
  if (Stream* earlier = std::exchange(current_[{qp, hosts}], &stream)) unindex(*earlier);
  return &stream;
}

/// A REQ or REP names the sender's QP, and the PSN that is to be sent to it first.
Stream* StreamTable::open_by_cm(const wire::Packet& packet, const wire::CmMessage& message) {
  const Hosts hosts(packet.ip.destination, packet.ip.source);
  const std::uint32_t qp = inspect::announced_qp(message);
  const auto earlier = current_.find({qp, hosts});
  if (earlier != current_.end() && earlier->second->cm_id == message.local_id) return nullptr;  // it is repeated
  Stream* stream = open(hosts, qp);
  if (stream == nullptr) return nullptr;
  stream->cm_id = message.local_id;
  stream->requests.sequence.start_at(Psn(message.psn));
  stream->requests.messages.start_at(Psn(message.psn));
  stream->oldest_request = Psn(message.psn);
  return stream;
}

void StreamTable::on_cm(const wire::Packet& packet, const wire::CmMessage& message) {
  if (message.kind != wire::CmKind::req && message.kind != wire::CmKind::rep) return;
  Stream* stream = open_by_cm(packet, message);
  if (stream == nullptr) return;
  if (message.kind == wire::CmKind::req) {
    stream->service = inspect::service_of_code(message.transport);
    stream->own_mtu = inspect::path_mtu_of_code(message.mtu_code);
    requested_[{packet.ip.source, message.local_id}] = stream;
  } else if (const auto request = requested_.extract({packet.ip.destination, message.remote_id})) {
    if (request.mapped()->peer == nullptr) pair(*request.mapped(), *stream, Pairing::cm);
    stream->is_peer_sure = request.mapped()->is_peer_sure = stream->peer != nullptr;
  }
}

void StreamTable::index_unpaired(Stream& requester) {
  const std::uint32_t block = requester.last_request_psn.value() >> block_bits;
  if (requester.indexed_block == block) return;
  unindex(requester);
  requester.indexed_block = block;
  for (const std::uint32_t port : {std::uint32_t{requester.udp_source_port}, any_port})
    unpaired_.emplace(requester.route, port, block, requester.index);
}

void StreamTable::unindex(Stream& stream) {
  const std::optional<std::uint32_t> block = std::exchange(stream.indexed_block, std::nullopt);
  if (!block) return;
  for (const std::uint32_t port : {std::uint32_t{stream.udp_source_port}, any_port})
    unpaired_.erase({stream.route, port, *block, stream.index});
}

std::vector<Stream*> StreamTable::requesters_for(const Stream& responder, std::uint32_t port, Psn psn) {
  std::vector<Stream*> found;
  const Route* route = responder.route_back;
  // The second pass is for PSNs that have wrapped since.
  for (const std::uint32_t block : {psn.value() >> block_bits, 0U}) {
    auto key = unpaired_.lower_bound({route, port, block, 0});
    for (std::size_t tried = 0; tried < max_candidates && key != unpaired_.end(); ++tried, ++key) {
      if (std::get<0>(*key) != route || std::get<1>(*key) != port) break;
      Stream& stream = streams_[std::get<3>(*key)];
      if (&stream != &responder && may_answer(stream, psn)) found.push_back(&stream);
    }
    if (!found.empty()) break;
  }
  return found;
}

void StreamTable::pair_by_psn(Stream& responder, Psn psn) {
  // Linux gives both directions the same UDP source port. Other stacks need not.
  std::vector<Stream*> requesters = requesters_for(responder, responder.udp_source_port, psn);
  const bool is_sure = requesters.size() == 1;
  if (requesters.empty()) requesters = requesters_for(responder, any_port, psn);
  if (requesters.empty()) return;
  Stream& requester = *requesters.front();
  pair(requester, responder, Pairing::psns);
  requester.is_peer_likely = requesters.size() == 1;
  // QPs that were set up by hand often share a port and their PSNs, so there must be no others.
  requester.is_peer_sure = responder.is_peer_sure = is_sure && requester.route->streams == 1;
}

void StreamTable::pair(Stream& one, Stream& other, Pairing pairing) {
  one.peer = &other;
  other.peer = &one;
  one.pairing = other.pairing = pairing;
  unindex(one);
  unindex(other);
}

void StreamTable::pair_the_rest(bool by_port) {
  std::map<std::pair<const Route*, std::uint32_t>, std::vector<Stream*>> groups;
  for (Stream& stream : streams_)
    if (stream.peer == nullptr && stream.totals.packets != 0 && stream.service != wire::Service::ud)
      groups[{stream.route, by_port ? stream.udp_source_port : any_port}].push_back(&stream);
  for (const auto& [key, group] : groups) {
    Stream& one = *group.front();
    const auto back = groups.find({one.route_back, key.second});
    if (group.size() != 1 || one.peer != nullptr || back == groups.end() || back->second.size() != 1) continue;
    Stream& other = *back->second.front();
    const bool fits =
        one.service == other.service || one.service == wire::Service::cnp || other.service == wire::Service::cnp;
    if (fits && &one != &other) pair(one, other, Pairing::addresses);
  }
}

std::vector<Connection> StreamTable::connections() {
  pair_the_rest(true);
  pair_the_rest(false);
  std::vector<Connection> connections;
  for (const Stream& stream : streams_)
    if (stream.peer == nullptr ? stream.totals.packets != 0 : stream.index < stream.peer->index)
      connections.push_back(connection_of(stream));
  return connections;
}

}  // namespace uroce::analysis
