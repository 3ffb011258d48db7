#include "network.hpp"

#include <uroce/fabric/sizing.hpp>

namespace uroce::fabric {
namespace {

/// A host that has stopped reading loses what comes after this.
constexpr std::uint64_t rx_queue_bytes = 8 << 20;

MacAddress mac_of_port(PortId port) {
  return {{2, 0, 0, static_cast<std::uint8_t>(1 + (port >> 16)), static_cast<std::uint8_t>(port >> 8),
           static_cast<std::uint8_t>(port)}};
}

}  // namespace

Network::Network(Topology topology, std::uint64_t seed, PausesObeyedBy obeyed_by)
    : topology_(std::move(topology)),
      port_count_(topology_.port_count()),
      routes_(topology_),
      events_(host_slot(topology_.host_count)),
      seed_(scramble(seed + 1)),
      nics_(topology_.host_count),
      buffers_(topology_.names.size(), SharedBuffer(settings_)),
      observers_(topology_.cables.size()),
      round_trip_(longest_round_trip(topology_)),
      flowlets_(topology_.names.size()) {
  ports_.reserve(port_count_);
  for (PortId port = 0; port < port_count_; ++port) add_port(port, obeyed_by);
  if (settings_.mode == Mode::scheduled) schedulers_.resize(topology_.host_count * wire::priority_count);
}

void Network::add_port(PortId port, PausesObeyedBy obeyed_by) {
  const Cable& cable = topology_.cable_at(port);
  const bool on_host = topology_.is_host(topology_.node_at(port));
  const bool to_host = topology_.is_host(topology_.node_at(far_end(port)));
  const std::uint64_t in_flight = headroom_needed(cable, settings_);
  const bool needs_credit = settings_.mode == Mode::credit && !to_host;
  ports_.emplace_back(cable.bits_per_second, settings_,
                      Port::Options{.obeys_pauses = !on_host || obeyed_by == PausesObeyedBy::nic,
                                    .watchdog = on_host ? PauseWatchdog{{}, {}} : settings_.pfc.watchdog,
                                    .credits = needs_credit ? settings_.credits.value_or(2 * in_flight) : 0,
                                    .flight = cable.delay + (to_host ? Duration{} : settings_.latency)});
  const auto bandwidth_delay = static_cast<std::uint64_t>(to_seconds(round_trip_) * cable.bits_per_second / 8);
  ingresses_.push_back({.node = topology_.node_at(port),
                        .headroom = settings_.pfc.headroom.value_or(in_flight),
                        // On a slow link, a few packets at once are no congestion yet.
                        .bandwidth_delay = std::max<std::uint64_t>(bandwidth_delay, 16 * max_frame_bytes)});
  set_loss(port, cable.loss);
}

void Network::set_loss(PortId at, double of_cable) {
  ingresses_[at].loss = 1 - (1 - of_cable) * (topology_.is_host(ingresses_[at].node) ? 1 - topology_.loss : 1);
}

void Network::start_cable_changes() {
  for (std::size_t cable = 0; cable < topology_.cables.size(); ++cable)
    for (const auto& [at, kind] : topology_.cables[cable].changes)
      changes_.push_back({to_fine(round_up(now_) + at), cable, kind});
  std::ranges::sort(changes_, std::greater(),
                    [](const CableChange& each) { return std::tuple(each.at, each.cable, each.kind); });
  if (!changes_.empty()) events_.set(change_slot, changes_.back().at);
}

std::optional<NodeId> Network::advance(Time limit) {
  const Picoseconds last = std::min(limit, end_of_time);
  for (;;) {
    if (!schedulers_to_run_.empty()) run_schedulers();
    const auto [due, slot] = events_.first();
    if (due > last) break;
    now_ = due;
    if (slot >= host_slot(0)) {
      events_.set(slot, not_due);
      return slot - host_slot(0);
    }
    if (slot >= arrival_slot(0))
      on_arrival(slot - arrival_slot(0));
    else if (slot >= send_slot(0))
      serve(slot - send_slot(0));
    else
      change_cable();
  }
  now_ = std::max(now_, last);
  return std::nullopt;
}

void Network::wake(NodeId host, Time at) {
  const Picoseconds due = to_fine(std::max(at, round_up(now_)));
  if (due < events_.due(host_slot(host))) events_.set(host_slot(host), due);
}

void Network::send(NodeId host, Packet& packet) {
  const PortId port = port_of(host);
  if (!addresses_.classify(host, packet)) {
    drop(port, packet, DropCause::bad_size);
    return;
  }
  if (diagnoses_) note_stream(host, packet);
  if (enqueue(port, packet)) serve(port);
}

void Network::send(NodeId host, Bytes frame) {
  send(host, pool_.copy_of(frame.size() <= max_frame_bytes ? frame : Bytes{}));
}

void Network::change_cable() {
  const auto [at, cable, kind] = changes_.back();
  changes_.pop_back();
  events_.set(change_slot, changes_.empty() ? not_due : changes_.back().at);
  using enum Cable::Change::Kind;
  if (kind == fail || kind == restore) routes_.set_up(cable, kind == restore);
  const Cable& usual = topology_.cables[cable];
  for (const PortId port : {2 * cable, 2 * cable + 1}) {
    if (kind == fail) {
      drop_queued(port, 0xFF, DropCause::link_down);
      serve(port);
    } else if (kind != restore) {
      ports_[port].set_rate(
          (kind == degrade ? usual.degraded_bits_per_second : std::nullopt).value_or(usual.bits_per_second));
      set_loss(port, (kind == degrade ? usual.degraded_loss : std::nullopt).value_or(usual.loss));
    }
  }
}

void Network::on_arrival(PortId from) {
  Packet& packet = ports_[from].wire().pop();
  events_.set(arrival_slot(from), packet.next_arrival);
  prefetch_next_event();

  const PortId at = far_end(from);
  const Ingress& ingress = ingresses_[at];
  const bool at_host = topology_.is_host(ingress.node);
  if (packet.is_control) {
    if (routes_.is_up(at)) on_control_frame(at, packet);
    at_host&& routes_.is_up(at) ? deliver(ingress.node, packet) : pool_.give_back(packet);
    return;
  }
  if (settings_.mode == Mode::credit && !at_host) packet.charged_to = at;
  if (!routes_.is_up(at))
    drop(at, packet, DropCause::link_down);
  else if (happens(ingress.loss))
    drop(at, packet, DropCause::random_loss);
  else if (at_host)
    deliver(ingress.node, packet);
  else
    on_switch_input(at, packet);
}

/// A large fabric does not fit into the cache, so most of an event's time would go in waiting for memory.
void Network::prefetch_next_event() const {
  const std::uint32_t slot = events_.first().slot;
  if (slot < send_slot(0) || slot >= host_slot(0)) return;
  const PortId port = slot - (slot >= arrival_slot(0) ? arrival_slot(0) : send_slot(0));
  ports_[port].prefetch();
  __builtin_prefetch(&ingresses_[far_end(port)]);
}

void Network::on_control_frame(PortId at, const Packet& packet) {
  wire::Ethernet ethernet;
  wire::parse_ethernet(packet.bytes(), ethernet);
  const std::optional<wire::Pause> pause = wire::parse_pause(ethernet);
  if (!pause) return;
  run_timers(at);
  ports_[at].on_pause(*pause, now_);
  reschedule(at);
}

void Network::deliver(NodeId host, Packet& packet) {
  if (rx_queue(host).bytes() >= rx_queue_bytes) {
    refuse(host, packet, DropCause::receiver_full);
    return;
  }
  rx_queue(host).push(packet);
  wake(host, {});
}

void Network::serve(PortId id) {
  Port& port = ports_[id];
  run_timers(id);
  const NodeId node = ingresses_[id].node;
  if (port.is_idle(now_)) {
    if (const std::optional<wire::Pause> pause = port.take_pause(now_)) {
      Packet& frame = pool_.copy_of(wire::encode_pause(mac_of_port(id), *pause));
      frame.is_control = true;
      start_sending(id, frame);
    } else if (Packet* packet = port.take_next()) {
      if (!topology_.is_host(node) && !packet->granted) mark(id, port.queued_bytes(packet->priority), *packet);
      if (packet->granted && id == routes_.port_to(packet->destination)) finish_grant(*packet);
      if (packet->kind == Packet::Kind::telemetry_request && !topology_.is_host(node)) report_load(id, *packet);
      if (diagnoses_) note_wait(id, *packet);
      release(*packet);
      start_sending(id, *packet);
    }
  }
  if (topology_.is_host(node) && port.counters().queued_bytes == 0 && std::exchange(nics_[node].wants_room, false))
    wake(node, {});
  reschedule(id);
}

void Network::run_timers(PortId id) {
  if (const unsigned stuck = ports_[id].advance(now_); stuck != 0) drop_queued(id, stuck, DropCause::watchdog);
}

void Network::start_sending(PortId id, Packet& packet) {
  if (const Observer& observer = observers_[id / 2]) observer(packet.bytes(), now());
  Port& port = ports_[id];
  const bool first = port.wire().empty();
  const Picoseconds arrival = port.transmit(packet, now_);
  if (first) events_.set(arrival_slot(id), arrival);
}

bool Network::happens(double probability) {
  return probability > 0 && static_cast<double>(scramble(seed_ + ++draws_) >> 11) * 0x1p-53 < probability;
}

PortStatistics Network::totals() const {
  PortStatistics sum;
  for (PortId port = 0; port < port_count_; ++port) {
    const PortStatistics own = statistics(port);
    const bool on_host = topology_.is_host(ingresses_[port].node);
    sum += on_host
               ? PortStatistics{.drops = own.drops, .pause_frames = own.pause_frames, .time_paused = own.time_paused}
               : own;
  }
  return sum;
}

}  // namespace uroce::fabric
