#include "network.hpp"

namespace uroce::fabric {

void Network::on_switch_input(PortId at, Packet& packet) {
  if (packet.destination == Packet::every_host) {
    flood(at, packet);
  } else if (routes_.port_to(packet.destination) == at) {
    // As on any bridge, a frame never goes back to the host that it came from.
    release(packet);
    pool_.give_back(packet);
  } else if (settings_.mode == Mode::scheduled && topology_.is_host(ingresses_[far_end(at)].node)) {
    request_grant(at, packet);
  } else if (const PortId out = forward(at, packet, settings_.mode == Mode::ethernet); out != no_port) {
    serve(out);
  }
}

/// The first switch makes a copy for each host, which then travels as any packet does, so none can loop.
void Network::flood(PortId at, Packet& packet) {
  const SharedBuffer& buffer = buffers_[ingresses_[at].node];
  for (NodeId host = 0; host < topology_.host_count; ++host) {
    if (routes_.port_to(host) == at) continue;
    Packet& copy = pool_.copy_of(packet.bytes());
    copy.destination = host;
    copy.priority = packet.priority;
    copy.flow_hash = packet.flow_hash;
    if (settings_.mode == Mode::scheduled) {
      request_grant(at, copy);
    } else if (const PortId out = forward(at, copy, settings_.mode == Mode::ethernet); out != no_port) {
      // The sender's credit covered one frame, so only the buffer's size bounds the copies.
      if (settings_.mode == Mode::credit && !buffer.has_room(ports_[out].queued_bytes(copy.priority), 0))
        drop(out, ports_[out].pop(copy.priority), DropCause::buffer_full);
      serve(out);
    }
  }
  release(packet);
  pool_.give_back(packet);
}

PortId Network::forward(PortId at, Packet& packet, bool charge) {
  const NodeId node = ingresses_[at].node;
  if (packet.granted && node == routes_.switch_of(packet.destination)) {
    scheduler_for(packet).on_crossed(packet);
    schedulers_to_run_.push_back(&scheduler_for(packet));
    return no_port;
  }
  // Static routes can make a loop.
  const PortId out = ++packet.hops <= max_switches ? choose_port(node, packet) : no_port;
  if (out == no_port) {
    drop(at, packet, DropCause::no_route);
    return no_port;
  }
  ports_[out].prefetch();
  if (charge && !admit(at, out, ports_[out].queued_bytes(packet.priority), packet)) return no_port;
  return enqueue(out, packet) ? out : no_port;
}

PortId Network::choose_port(NodeId at, const Packet& packet) {
  const auto [ways, turn] = routes_.choose(at, packet.destination);
  if (ways.size() <= 1) return ways.empty() ? no_port : ways[0];
  const auto count = static_cast<std::uint32_t>(ways.size());
  const Routing routing = packet.granted ? Routing::adaptive : settings_.routing;
  // Each switch salts the hash. Otherwise flows that collide at one switch would collide at all (hash polarisation).
  if (routing == Routing::ecmp)
    return ways[static_cast<std::uint32_t>(scramble(seed_ + (std::uint64_t{at} << 32) + packet.flow_hash)) % count];
  std::uint32_t place = turn % count;
  if (routing == Routing::spray) return ways[place];
  std::pair<Picoseconds, PortId> best{not_due, no_port};
  for (std::uint32_t tried = 0; tried < count; ++tried, place = place + 1 == count ? 0 : place + 1)
    if (const Picoseconds wait = ports_[ways[place]].backlog(packet.priority, now_); wait < best.first)
      best = {wait, ways[place]};
  return best.second;
}

bool Network::admit(PortId at, PortId out, std::uint64_t queued_bytes, Packet& packet) {
  Ingress& ingress = ingresses_[at];
  SharedBuffer& buffer = buffers_[ingress.node];
  IngressShare& share = ingress.shares[packet.priority];
  const bool lossless = (settings_.pfc.priorities >> packet.priority & 1) != 0;
  const bool was_congested = share.congested;
  const bool admitted = lossless ? buffer.admit_lossless(share, ingress.headroom, packet.size)
                                 : buffer.admit_lossy(share, queued_bytes, packet.size);
  if (share.congested != was_congested) {
    ports_[at].pause_far_end(packet.priority, share.congested);
    reschedule(at);
  }
  if (admitted)
    packet.charged_to = at;
  else
    drop(lossless ? at : out, packet, lossless ? DropCause::headroom_full : DropCause::buffer_full);
  return admitted;
}

bool Network::enqueue(PortId out, Packet& packet) {
  if (!routes_.is_up(out) || ports_[out].is_recovering(packet.priority)) {
    drop(out, packet, routes_.is_up(out) ? DropCause::watchdog : DropCause::link_down);
    return false;
  }
  ports_[out].push(packet);
  return true;
}

/// A packet is marked as it leaves a queue, by the bytes behind it, so that the queue does not delay the mark.
void Network::mark(PortId out, std::uint64_t queued_bytes, Packet& packet) {
  const EcnSettings& ecn = settings_.ecn;
  if ((ecn.priorities >> packet.priority & 1) != 0 && happens(ecn.probability(queued_bytes)) &&
      mark_congested({packet.data, packet.size}))
    ++ports_[out].counters().ecn_marks;
}

void Network::release(Packet& packet) {
  const PortId at = std::exchange(packet.charged_to, no_port);
  if (at == no_port) return;
  if (settings_.mode == Mode::credit) {
    ports_[far_end(at)].return_credit(packet, now_ + topology_.cable_at(at).delay);
    reschedule(far_end(at));
    return;
  }
  IngressShare& share = ingresses_[at].shares[packet.priority];
  const bool was_congested = share.congested;
  buffers_[ingresses_[at].node].release(share, packet.size);
  if (share.congested == was_congested) return;
  ports_[at].pause_far_end(packet.priority, false);
  reschedule(at);
}

void Network::drop(PortId at, Packet& packet, DropCause cause) {
  ++ports_[at].counters().drops[static_cast<std::size_t>(cause)];
  if (packet.granted) finish_grant(packet);
  release(packet);
  pool_.give_back(packet);
}

void Network::drop_queued(PortId at, unsigned priorities, DropCause cause) {
  while (const unsigned left = ports_[at].waiting() & priorities)
    drop(at, ports_[at].pop(std::countr_zero(left)), cause);
}

OutputScheduler& Network::scheduler_for(const Packet& packet) {
  auto& scheduler = schedulers_[packet.destination * wire::priority_count + packet.priority];
  if (!scheduler) {
    const double rate = topology_.cable_at(port_of(packet.destination)).bits_per_second;
    scheduler = std::make_unique<OutputScheduler>(static_cast<std::uint64_t>(to_seconds(round_trip_) * rate / 8));
  }
  return *scheduler;
}

void Network::request_grant(PortId at, Packet& packet) {
  OutputScheduler& scheduler = scheduler_for(packet);
  const PortId last = routes_.port_to(packet.destination);
  if (!admit(at, last, scheduler.waiting_bytes(at), packet)) return;
  ports_[last].count_queued(packet.size);
  scheduler.request(at, packet);
  schedulers_to_run_.push_back(&scheduler);
}

void Network::finish_grant(Packet& packet) {
  scheduler_for(packet).finish(packet);
  schedulers_to_run_.push_back(&scheduler_for(packet));
}

void Network::run_schedulers() {
  while (!schedulers_to_run_.empty()) {
    OutputScheduler& scheduler = *schedulers_to_run_.back();
    schedulers_to_run_.pop_back();
    while (Packet* crossed = scheduler.take_in_order())
      if (const PortId last = routes_.port_to(crossed->destination); enqueue(last, *crossed)) serve(last);
    for (auto next = scheduler.grant(); next.first != nullptr; next = scheduler.grant()) {
      const auto [packet, from] = next;
      const PortId last = routes_.port_to(packet->destination);
      ports_[last].counters().queued_bytes -= packet->size;
      mark(last, scheduler.waiting_bytes(), *packet);
      release(*packet);
      if (const PortId out = forward(from, *packet, false); out != no_port) serve(out);
    }
  }
}

}  // namespace uroce::fabric
