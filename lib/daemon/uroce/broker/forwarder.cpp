#include "forwarder.hpp"

#include <uroce/udp/port.hpp>
#include <uroce/wire/icmp_error.hpp>
#include <uroce/wire/pause.hpp>

namespace uroce::broker {

bool Forwarder::forward(Program& program, Time now) {
  // Round robin, so that no shard can take all the room on a busy wire.
  bool forwarded = false;
  auto next = program.uplinks.upper_bound(program.last_forwarded);
  for (std::size_t left = program.uplinks.size(); left > 0; --left, ++next) {
    if (next == program.uplinks.end()) next = program.uplinks.begin();
    if (!forward_from(program, next->second, now)) continue;
    program.last_forwarded = next->first;
    forwarded = true;
  }
  return forwarded;
}

void Forwarder::forward_delayed_acks(Program& program, bool has_ended, Time now) {
  for (auto& [shard, uplink] : program.uplinks) {
    udp::DelayedAck::Copy ack = uplink.memo().delayed_ack;
    const bool is_overdue = std::exchange(uplink.seen_ack, ack) == ack || has_ended;
    if (!is_overdue || ack.size == 0 || ack.size > ack.bytes.size() || ack == uplink.sent_ack || !uplink.unsent.empty())
      continue;
    const Frame frame{ack.bytes.data(), ack.size};
    uplink.unsent = {&frame, 1};
    forward_from(program, uplink, now);
    if (std::exchange(uplink.unsent, {}).empty()) uplink.sent_ack = ack;
  }
}

bool Forwarder::forward_from(Program& program, Program::Uplink& uplink, Time now) {
  if (uplink.unsent.empty()) uplink.unsent = uplink.link.receive(now);
  if (uplink.unsent.empty()) return false;
  const std::span<Frame> buffers = wire_ != nullptr ? wire_->reserve(now) : unwired_.first(Link::max_burst);
  FrameBurst burst(buffers);
  bool caught_up = false;
  for (; !uplink.unsent.empty() && burst.room() > 0; uplink.unsent = uplink.unsent.subspan(1)) {
    // Only the copy is checked, because the program can still change its own.
    const Bytes copy(burst.next(), uplink.unsent.front().size);
    std::memcpy(burst.next(), uplink.unsent.front().data, copy.size());
    Verdict verdict = classify(program, copy);
    if (verdict == Verdict::unclaimed && !std::exchange(caught_up, true)) {
      catch_up_(program);
      verdict = classify(program, copy);
    }
    if (verdict >= Verdict::to_wire && (pauses.paused >> wire::priority_of(packet_.ethernet) & 1) != 0) {
      pauses.waiting |= 1U << wire::priority_of(packet_.ethernet);
      break;
    }
    if (verdict == Verdict::to_group) deliver_to_group(packet_.ethernet.destination, copy, now);
    if (verdict >= Verdict::to_wire && port_.holds(packet_.ip.source))
      burst.commit(copy.size());
    else if (verdict == Verdict::from_wire)
      take_back(copy, now);
    else if (verdict != Verdict::to_group)
      ++counters_.refused_frames;
  }
  deliverer_.publish(now);
  counters_.forwarded_frames += burst.used();
  if (burst.used() > 0) wire_->send(burst.used(), now);
  return !buffers.empty();
}

Forwarder::Verdict Forwarder::classify(const Program& program, Bytes frame) {
  if (wire::parse_frame(frame, packet_)) return Verdict::refuse;
  const wire::Ethernet& ethernet = packet_.ethernet;
  const wire::Headers& headers = packet_.headers;
  const IpAddress& destination = packet_.ip.destination;
  if (program.reads_wire && ethernet.source == udp::peer_mac) return Verdict::from_wire;
  if (ethernet.source != port_.mac || ethernet.vlan.id != port_.vlan.id || ethernet.payload.size() > port_.mtu ||
      headers.dest_qp <= wire::cm_qp)
    return Verdict::refuse;

  const bool is_datagram = wire::service_of(headers.opcode) == wire::Service::ud;
  if (is_datagram && !program.owns(headers.source_qp)) return Verdict::refuse;
  if (headers.dest_qp == wire::multicast_qp)
    return is_datagram && destination.is_multicast() && ethernet.destination == destination.multicast_mac() &&
                   program.addresses.holds(packet_.ip.source)
               ? Verdict::to_group
               : Verdict::refuse;
  if (destination.is_multicast() || ethernet.destination.is_multicast() || ethernet.destination == port_.mac)
    return Verdict::refuse;
  return is_datagram || program.claims.contains({destination, headers.dest_qp}) ? Verdict::to_wire : Verdict::unclaimed;
}

std::size_t Forwarder::deliver(std::span<Frame> frames, const engine::Engine* engine, Time now) {
  std::size_t kept = 0;
  for (const Frame frame : frames) {
    const Fault fault = wire::parse_frame(frame.bytes(), packet_);
    if (fault.reason == Drop::not_roce)
      if (const auto host = wire::unreachable_roce_host(packet_.ethernet)) on_unreachable(*host);
    const bool is_engines = fault || (engine != nullptr && engine->find_qp(packet_.headers.dest_qp) != nullptr);
    if (is_engines || !deliver_packet(frame.bytes(), now)) frames[kept++] = frame;
  }
  deliverer_.publish(now);
  return kept;
}

bool Forwarder::deliver_packet(Bytes frame, Time now) {
  if (frame.size() > max_frame_bytes) return false;
  const std::uint32_t qp = packet_.headers.dest_qp;
  if (qp == wire::multicast_qp) return deliver_to_group(packet_.ethernet.destination, frame, now);
  const std::uint32_t block = attach::block_of(qp);
  if (block >= attach::block_count || programs_[block] == nullptr || packet_.ethernet.destination != port_.mac)
    return false;
  deliverer_.add(programs_[block]->uplink_of(attach::shard_of(qp)), frame, now);
  return true;
}

/// For `packet_`, which a program has read from the wire and which is not its own.
void Forwarder::take_back(Bytes frame, Time now) {
  if (packet_.headers.dest_qp == wire::cm_qp && packet_.icrc == packet_.expected_icrc())
    on_cm_frame(frame);
  else if (!deliver_packet(frame, now))
    ++counters_.refused_frames;
}

bool Forwarder::deliver_to_group(const MacAddress& group, Bytes frame, Time now) {
  const auto found = members_.find(group.to_integer());
  if (found == members_.end()) return false;
  for (Program::Uplink* member : found->second) deliverer_.add(*member, frame, now);
  return true;
}

void Forwarder::on_unreachable(const IpAddress& host) {
  for (Program* program : programs_) {
    // Remote hosts must not be able to fill the socket of a program that is stopped.
    if (program == nullptr || program->socket.waiting() != 0) continue;
    const auto claim = program->claims.lower_bound({host, 0});
    if (claim != program->claims.end() && claim->first.address == host) program->send(attach::HostUnreachable{host});
  }
}

bool Forwarder::send_own(Bytes frame, Time now) { return wire_ == nullptr || send_copy(*wire_, frame, now); }

bool Forwarder::claim(Program& program, const attach::Claim& claim) {
  if (program.claims.size() > 2 * attach::block_qps) return false;
  if (program.claims.contains(claim.peer) || claimed_.emplace(claim.peer, &program).second)
    ++program.claims[claim.peer];
  else
    program.send(attach::ClaimRefused{claim});
  return true;
}

void Forwarder::release(Program& program, std::span<const attach::RemoteQp> peers) {
  for (const attach::RemoteQp& peer : peers) {
    const auto found = program.claims.find(peer);
    if (found == program.claims.end() || --found->second > 0) continue;
    program.claims.erase(found);
    claimed_.erase(peer);
  }
}

void Forwarder::revoke(const attach::RemoteQp& peer) {
  const auto entry = claimed_.extract(peer);
  if (!entry) return;
  entry.mapped()->claims.erase(peer);
  entry.mapped()->send(attach::ClaimRefused{{attach::Claim::every_qp, peer}});
}

bool Forwarder::join(Program& program, const attach::JoinGroup& request) {
  const MacAddress& group = request.group.mac;
  Program::Uplink& uplink = program.uplink_of(request.shard);
  if (!group.is_multicast() || uplink.groups.size() == max_groups) return false;
  if (!uplink.groups.try_emplace({group.to_integer(), request.group.address}, request.group).second) return true;
  members_[group.to_integer()].insert(&uplink);
  if (wire_ != nullptr) wire_->accept_multicast(request.group);
  return true;
}

void Forwarder::on_gone(Program& program) {
  for (const auto& [peer, count] : program.claims) claimed_.erase(peer);
  for (auto& [shard, uplink] : program.uplinks) {
    deliverer_.forget(uplink);
    for (const auto& [key, group] : uplink.groups) {
      if (members_[key.first].erase(&uplink); members_[key.first].empty()) members_.erase(key.first);
      if (wire_ != nullptr) wire_->leave_multicast(group);
    }
  }
}

}  // namespace uroce::broker
