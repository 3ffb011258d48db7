#include "forwarder.hpp"

#include <uroce/wire/pause.hpp>

namespace uroce::broker {

bool Forwarder::forward(Program& program, Time now) {
  if (program.unsent.empty()) program.unsent = program.link.receive(now);
  if (program.unsent.empty()) return false;
  const std::span<Frame> buffers = wire_ != nullptr ? wire_->reserve(now) : unwired_.first(Link::max_burst);
  FrameBurst burst(buffers);
  bool caught_up = false;
  for (; !program.unsent.empty() && burst.room() > 0; program.unsent = program.unsent.subspan(1)) {
    // Only the copy is checked, because the program can still change its own.
    const Bytes copy(burst.next(), program.unsent.front().size);
    std::memcpy(burst.next(), program.unsent.front().data, copy.size());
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
    else if (verdict != Verdict::to_group)
      ++counters_.refused_frames;
  }
  counters_.forwarded_frames += burst.used();
  if (burst.used() > 0) wire_->send(burst.used(), now);
  return !buffers.empty();
}

Forwarder::Verdict Forwarder::classify(const Program& program, Bytes frame) {
  if (wire::parse_frame(frame, packet_)) return Verdict::refuse;
  const wire::Ethernet& ethernet = packet_.ethernet;
  const wire::Headers& headers = packet_.headers;
  const IpAddress& destination = packet_.ip.destination;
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

bool Forwarder::deliver(const wire::Packet& packet, Bytes frame, Time now) {
  if (frame.size() > max_frame_bytes) return false;
  if (packet.headers.dest_qp == wire::multicast_qp) return deliver_to_group(packet.ethernet.destination, frame, now);
  const std::uint32_t block = attach::block_of(packet.headers.dest_qp);
  if (block >= attach::block_count || programs_[block] == nullptr || packet.ethernet.destination != port_.mac)
    return false;
  deliver_to(*programs_[block], frame, now);
  return true;
}

bool Forwarder::deliver_to_group(const MacAddress& group, Bytes frame, Time now) {
  const auto found = members_.find(group.to_integer());
  if (found == members_.end()) return false;
  for (Program* member : found->second) deliver_to(*member, frame, now);
  return true;
}

void Forwarder::deliver_to(Program& program, Bytes frame, Time now) {
  const std::uint64_t discarded = program.link.losses().tx_discarded;
  const bool arrived = send_copy(program.link, frame, now) && program.link.losses().tx_discarded == discarded;
  ++(arrived ? counters_.delivered_frames : counters_.overruns);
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

bool Forwarder::join(Program& program, const MacAddress& group) {
  if (!group.is_multicast() || program.groups.size() == max_groups) return false;
  program.groups.insert(group.to_integer());
  members_[group.to_integer()].insert(&program);
  if (wire_ != nullptr) wire_->accept_multicast(group);
  return true;
}

void Forwarder::on_gone(Program& program) {
  for (const auto& [peer, count] : program.claims) claimed_.erase(peer);
  for (const std::uint64_t group : program.groups)
    if (members_[group].erase(&program); members_[group].empty()) members_.erase(group);
}

}  // namespace uroce::broker
