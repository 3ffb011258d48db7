#include <uroce/fabric/sizing.hpp>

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
  if (charge && packet.kind == Packet::Kind::mrc_data && settings_.trims) trim_if_congested(at, out, packet);
  if (charge && !admit(at, out, ports_[out].queued_bytes(packet.priority), packet)) return no_port;
  return enqueue(out, packet) ? out : no_port;
}

PortId Network::choose_port(NodeId at, const Packet& packet) {
  const auto [ways, turn] = routes_.choose(at, packet.destination);
  if (ways.size() <= 1) return ways.empty() ? no_port : ways[0];
  const Routing routing = packet.granted ? Routing::adaptive : settings_.routing;
  if (routing == Routing::ecmp) return hashed_way(at, packet.flow_hash, ways);
  if (routing == Routing::spray) return ways[turn % ways.size()];
  if (routing == Routing::adaptive) return least_busy_way(ways, turn, packet.priority);

  constexpr std::size_t table_size = 4096;
  flowlets_[at].resize(table_size);
  Flowlet& flowlet = flowlets_[at][packet.flow_hash % table_size];
  if (now_ - std::exchange(flowlet.last_seen, now_) > settings_.flowlet_gap.value_or(round_trip_) ||
      flowlet.port == no_port)
    flowlet.port = least_busy_way(ways, scramble(seed_ + turn + packet.flow_hash), packet.priority);
  // The entry may be that of a flow to elsewhere, or of a link that has failed.
  return std::ranges::find(ways, flowlet.port) != ways.end() ? flowlet.port : hashed_way(at, packet.flow_hash, ways);
}

/// Each switch salts the hash. Otherwise flows that collide at one switch would collide at all (hash polarisation).
PortId Network::hashed_way(NodeId at, std::uint32_t flow_hash, std::span<const PortId> ways) const {
  return ways[static_cast<std::uint32_t>(scramble(seed_ + (std::uint64_t{at} << 32) + flow_hash)) %
              static_cast<std::uint32_t>(ways.size())];
}

PortId Network::least_busy_way(std::span<const PortId> ways, std::uint32_t turn, unsigned priority) const {
  const auto count = static_cast<std::uint32_t>(ways.size());
  std::pair<Picoseconds, PortId> best{not_due, no_port};
  for (std::uint32_t tried = 0, place = turn % count; tried < count;
       ++tried, place = place + 1 == count ? 0 : place + 1)
    if (const Picoseconds wait = ports_[ways[place]].backlog(priority, now_); wait < best.first)
      best = {wait, ways[place]};
  return best.second;
}

void Network::trim_if_congested(PortId at, PortId out, Packet& packet) {
  const std::uint64_t queued_bytes = ports_[out].queued_bytes(packet.priority);
  const bool lossless = (settings_.pfc.priorities >> packet.priority & 1) != 0;
  if (queued_bytes + packet.size <= settings_.trim_above.value_or(ingresses_[out].bandwidth_delay) &&
      (lossless || buffers_[ingresses_[at].node].has_room(queued_bytes, packet.size)))
    return;
  trim_packet(packet, out == routes_.port_to(packet.destination));
  ++ports_[out].counters().trimmed_packets;
}

void Network::report_load(PortId out, Packet& packet) {
  const Port& port = ports_[out];
  const PortStatistics& counters = port.counters();
  add_telemetry({packet.data, packet.size},
                {.port = out,
                 .megabits_per_second = static_cast<std::uint32_t>(port.bits_per_second() / 1e6),
                 .queued_bytes = static_cast<std::uint32_t>(port.queued_bytes(packet.priority)),
                 .sent_bytes = static_cast<std::uint32_t>(counters.bytes + counters.packets * frame_overhead_bytes),
                 .nanoseconds = static_cast<std::uint32_t>(now().count())});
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
  packet.queued_at = now_;
  ports_[out].push(packet);
  return true;
}

/// A packet is marked as it leaves a queue, by the bytes behind it, so that the queue does not delay the mark.
void Network::mark(PortId out, std::uint64_t queued_bytes, Packet& packet) {
  EcnSettings ecn = settings_.ecn;
  // NSCC expects these, and DCQCN's would hardly mark a queue that is about to be trimmed.
  if (packet.kind == Packet::Kind::mrc_data && !ecn.has_given_thresholds) {
    const std::uint64_t limit = settings_.trim_above.value_or(ingresses_[out].bandwidth_delay);
    ecn = {.priorities = ecn.priorities, .kmin = limit / 5, .kmax = limit * 4 / 5, .pmax = 1};
  }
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
