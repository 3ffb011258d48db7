#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/expected_frame.hpp>

#include "engine.hpp"

namespace uroce::engine {
namespace {

/// ARP, and ICMP for ping and neighbour discovery.
bool is_for_control_plane(const wire::Ethernet& ethernet) {
  const Bytes ip = ethernet.payload;
  if (ethernet.type == wire::ether_type::ipv4) return ip.size() >= wire::ipv4_bytes && ip[9] == wire::ip_protocol::icmp;
  if (ethernet.type == wire::ether_type::ipv6)
    return ip.size() >= wire::ipv6_bytes && ip[6] == wire::ip_protocol::icmpv6;
  return ethernet.type == wire::ether_type::arp;
}

Fault wrong_checksum(const std::uint8_t* header) {
  auto mended = load<std::array<std::uint8_t, wire::ipv4_bytes>>(header);
  wire::update_ipv4_checksum(mended.data());
  return {Drop::bad_ip_checksum, load_be16(header + 10), load_be16(&mended[10])};
}

}  // namespace

void Engine::receive(Time now) {
  environment_.early_packets.set_time(now);
  environment_.now = last_poll_ = now;
  more_may_have_arrived_ = false;
  if (steering_ != nullptr)
    for (const std::uint16_t link : steering_->links_to_read()) activate(link);
  for (std::size_t index = 0; index < active_count_; ++index) {
    Port* const port = active_ports_[index];
    for (std::size_t bursts = 1;; ++bursts) {
      const std::span<const Frame> frames =
          port->flow_control ? port->flow_control->receive(*port->link, now) : port->link->receive(now);
      environment_.counters.rx_packets += frames.size();
      if (!frames.empty()) on_frames(*port, frames, now);
      if (frames.size() != Link::max_burst) break;
      more_may_have_arrived_ = true;
      // The queues of CNPs and control frames have room for the answers to one burst.
      if (bursts >= port->link->bursts_per_poll() || port->has_urgent()) break;
    }
  }
  if (timers_.next_due() <= now) [[unlikely]]
    expire_timers(now);
}

void Engine::expire_timers(Time now) {
  timers_.expire(now, [&](ScheduledQp& qp) {
    if (qp.owes_cnp) send_owed_cnp(qp, now);
    qp.on_timer(now,
                steering_ != nullptr ? steering_->peer_read_until(qp.attributes().path, now) : std::optional(never));
    wake(qp);
  });
  environment_.keys.end_cpu_access();
}

void Engine::prefetch_qp_of(Bytes frame) const {
  const std::size_t tag = ports_.front()->addresses.vlan.id != 0 ? wire::vlan_tag_bytes : 0;
  const std::size_t bth = wire::ethernet_bytes + tag + wire::bth_offset(packet_.encapsulation);
  if (frame.size() >= bth + wire::bth_bytes) prefetch(qps_.find(wire::BthView(frame.subspan(bth)).dest_qp()));
}

void Engine::on_frames(Port& port, std::span<const Frame> frames, Time now) {
  const Frame* const end = frames.data() + frames.size();
  const Frame* prefetched = qps_outgrow_cache() ? frames.data() : end;
  for (const Frame* frame = frames.data(); frame != end;) {
    for (constexpr std::ptrdiff_t ahead = 4; prefetched != end && prefetched - frame < ahead; ++prefetched)
      prefetch_qp_of(prefetched->bytes());
    const Frame& first = *frame++;
    environment_.counters.rx_bytes += first.size;
    ScheduledQp* const qp = environment_.uses_fast_path ? find_expected(port, first.bytes()) : nullptr;
    if (qp == nullptr) [[unlikely]] {
      on_frame(port, first.bytes(), now);
      continue;
    }
    qp->receive(packet_, now);
    if (frame != end && frame->size == first.size) {
      frame = on_run(*qp, {&first, end}, now);
      prefetched = std::max(prefetched, frame);
    }
    if (is_reliable(qp->type())) wake(*qp);
  }
  environment_.keys.end_cpu_access();
}

ScheduledQp* Engine::find_expected(const Port& port, Bytes frame) {
  const std::uint16_t vlan = port.addresses.vlan.id;
  if (frame.size() < wire::min_frame_bytes || std::memcmp(frame.data(), &port.mac, sizeof port.mac) != 0 ||
      (vlan != 0 && (load_be32(&frame[12]) & 0xFFFF0FFF) != ((std::uint32_t{wire::ether_type::vlan} << 16) | vlan)))
    return nullptr;
  const Bytes network = frame.subspan(wire::ethernet_bytes + (vlan != 0 ? wire::vlan_tag_bytes : 0));
  const auto find = [&](const auto& expected) -> ScheduledQp* {
    ScheduledQp* const qp = expected.read_bth(packet_.headers) ? qps_.find(packet_.headers.dest_qp) : nullptr;
    return qp != nullptr && qp->expects(packet_.headers.opcode) && qp->attributes().path.link == port.index &&
                   expected.parse(qp->attributes().path, packet_)
               ? qp
               : nullptr;
  };
  using enum wire::Encapsulation;
  const std::uint16_t type = load_be16(network.data() - sizeof type);
  if (type == wire::ether_type::ipv4) return find(wire::ExpectedFrame<ipv4>(network));
  return type == wire::ether_type::ipv6 ? find(wire::ExpectedFrame<ipv6>(network)) : nullptr;
}

const Frame* Engine::on_run(ScheduledQp& qp, std::span<const Frame> frames, Time now) {
  wire::FrameRun run(frames.first(std::min(frames.size(), Link::max_burst)), packet_);
  qp.receive_run(run, packet_, now);
  environment_.counters.rx_bytes += (run.next() - frames.data() - 1) * frames.front().size;
  return run.next();
}

void Engine::on_frame(Port& port, Bytes frame, Time now) {
  const wire::Ethernet& ethernet = packet_.ethernet;
  Fault fault = wire::parse_frame(frame, packet_);
  if (frame.size() >= wire::ethernet_bytes + wire::vlan_tag_bytes) {
    if (ethernet.destination != port.mac && !ethernet.destination.is_multicast())
      fault = {Drop::foreign_mac, ethernet.destination.to_integer(), port.mac.to_integer()};
    else if (ethernet.vlan.id != port.addresses.vlan.id)
      fault = {Drop::wrong_vlan, ethernet.vlan.id, port.addresses.vlan.id};
  }
  if (!fault) fault = check(port, packet_);

  if (fault) [[unlikely]] {
    if (frame.size() >= wire::ethernet_bytes + wire::vlan_tag_bytes && takes_pause(port, now)) return;
    if (fault.reason == Drop::trimmed) on_trimmed(port);
    if (fault.reason == Drop::not_roce && control_sink_ && is_for_control_plane(ethernet))
      divert(port, frame);
    else
      environment_.drop(packet_, fault.reason == Drop::not_roce ? explain_foreign(ethernet, fault) : fault);
  } else if (ScheduledQp* qp = qps_.find(packet_.headers.dest_qp)) [[likely]] {
    deliver(port, *qp, now);
  } else if (packet_.headers.dest_qp == wire::cm_qp && control_sink_) {
    if (const Fault refusal = wire::check_cm_packet(packet_.headers, packet_.payload))
      environment_.drop(packet_, refusal);
    else
      divert(port, frame);
  } else if (packet_.headers.dest_qp == wire::multicast_qp) {
    deliver_to_group(port, now);
  } else {
    environment_.drop(packet_, {Drop::unknown_qp, packet_.headers.dest_qp});
  }
}

/// It has lost its ICRC, so all that it may cause is a NACK.
void Engine::on_trimmed(const Port& port) {
  ScheduledQp* const qp = qps_.find(packet_.headers.dest_qp);
  if (qp == nullptr || !qp->admits(packet_) || (steering_ != nullptr && !came_by_right_link(port, *qp))) return;
  qp->on_trimmed(packet_);
  wake(*qp);
}

Fault Engine::check(const Port& port, const wire::Packet& packet) {
  const IpAddress& destination = packet.ip.destination;
  if (packet.encapsulation == wire::Encapsulation::ipv4 && !wire::ipv4_checksum_ok(packet.covered.data()))
    return wrong_checksum(packet.covered.data());
  const bool to_group = packet.headers.dest_qp == wire::multicast_qp;
  if (to_group && !groups_.contains(destination)) return {Drop::not_a_member};
  if (!to_group && !port.holds(destination)) return {Drop::foreign_address};
  if (const std::uint32_t expected = environment_.carries_payloads ? packet.expected_icrc() : packet.icrc;
      expected != packet.icrc) [[unlikely]] {
    ++environment_.counters.rx_icrc_encapsulated;
    const ScheduledQp* qp = qps_.find(packet.headers.dest_qp);
    if (qp == nullptr || !qp->forgives_icrc())
      return {Drop::bad_icrc, wire::icrc_as_shown(packet.icrc), wire::icrc_as_shown(expected)};
  }
  // This port is a full member of the default partition, so limited members may talk to it too.
  if ((packet.headers.pkey | 0x8000) != wire::default_pkey)
    return {Drop::wrong_pkey, packet.headers.pkey, wire::default_pkey};
  return {};
}

/// Other UDP traffic is normal. But a datagram that holds the default P_Key and the number of one of our QPs, just
/// where a BTH would, is RoCE that was sent to the wrong port.
Fault Engine::explain_foreign(const wire::Ethernet& ethernet, Fault fault) const {
  const std::optional<wire::PossibleBth> found = wire::peek_bth(ethernet);
  if (!found || found->udp_port == wire::roce_udp_port || found->bth.pkey() != wire::default_pkey ||
      qps_.find(found->bth.dest_qp()) == nullptr)
    return fault;
  return {Drop::wrong_udp_port, found->udp_port, wire::roce_udp_port};
}

void Engine::divert(const Port& port, Bytes frame) {
  if (!control_sink_(port.index, frame)) environment_.drop(packet_, {Drop::control_overrun});
}

void Engine::deliver_to_group(Port& port, Time now) {
  for (ScheduledQp* qp : groups_.at(packet_.ip.destination)) deliver(port, *qp, now);
}

bool Engine::came_by_right_link(const Port& port, const ScheduledQp& qp) const {
  if (const std::uint16_t own = qp.attributes().path.link; qp.type() != QpType::ud)
    return own == port.index || steering_->have_same_peer(own, port.index);
  return packet_.headers.opcode == wire::op::cnp || steering_->leads_to(port.index, packet_.headers.source_qp);
}

void Engine::deliver(Port& port, ScheduledQp& qp, Time now) {
  if (!qp.admits(packet_)) return;
  if (steering_ != nullptr && !came_by_right_link(port, qp)) [[unlikely]] {
    environment_.drop(packet_, {Drop::wrong_link});
    return;
  }
  if (const wire::Operation operation = packet_.headers.info().operation;
      operation == wire::Operation::cnp || operation == wire::Operation::probe) [[unlikely]] {
    on_signal(port, qp, now);
    return;
  }
  if (packet_.congested()) [[unlikely]]
    notify_congestion(port, qp, now);
  if (qp.type() == QpType::mrc)
    qp.receive_mrc(packet_, now);
  else
    qp.receive(packet_, now);
  if (is_reliable(qp.type())) wake(qp);
}

void Engine::on_signal(Port& port, ScheduledQp& qp, Time now) {
  if (packet_.headers.opcode == wire::op::cnp)
    on_cnp(qp, now);
  else if (packet_.headers.opcode == wire::op::telemetry_request)
    reflect_telemetry(port, qp);
  else
    qp.on_probe(packet_, now);
  wake(qp);
}

}  // namespace uroce::engine
