#include <uroce/link/backlog_marker.hpp>

#include "engine.hpp"

namespace uroce::engine {

void Engine::notify_congestion(Port& port, ScheduledQp& qp, Time now) {
  if (packet_.headers.fecn) {
    notify_backlog(port, qp, now);
    return;
  }
  ++environment_.counters.np_ecn_marked_roce_packets;
  ++qp.counters().ce_marked;
  // An algorithm that uses ACKs needs to hear of each mark: from MRC's SACKs, or else from a CNP.
  if (qp.algorithm().uses_acks) {
    if (qp.type() != QpType::mrc) queue_cnp(port, qp, {}, now);
  } else if (now >= qp.next_cnp) {
    queue_cnp(port, qp, settings_.cnp_interval, now);
  } else if (qp.type() != QpType::ud) {
    qp.owes_cnp = true;
    timers_.schedule_by(qp.timer, qp.next_cnp);
  }
}

/// A mark that comes too soon after a CNP brings the next one, at the end of the interval.
void Engine::send_owed_cnp(ScheduledQp& qp, Time now) {
  if (now < qp.next_cnp)
    timers_.schedule_by(qp.timer, qp.next_cnp);
  else
    queue_cnp(activate(qp.link()), qp, settings_.cnp_interval, now);
}

void Engine::reflect_telemetry(const Port& port, const ScheduledQp& qp) {
  if (packet_.payload.size() != wire::Telemetry::size) {
    environment_.drop(packet_, {Drop::length_mismatch, packet_.payload.size(), wire::Telemetry::size});
    return;
  }
  std::array<std::uint8_t, max_frame_bytes> frame;
  const std::uint32_t peer = qp.attributes().dest_qp;
  const wire::Headers headers{.opcode = wire::op::telemetry_reply, .dest_qp = peer, .psn = packet_.headers.psn};
  const wire::FrameBuilder builder(in_cnp_class(qp.attributes().path), qp.number(), peer);
  send_control_frame(port.index, {frame.data(), builder.build(frame.data(), headers, packet_.payload)});
}

Path Engine::in_cnp_class(Path path) const {
  path.traffic_class = settings_.cnp_dscp << 2;
  if (path.vlan.tagged()) path.vlan.priority = settings_.cnp_priority;
  return path;
}

/// A burst holds the packets of only a few QPs, and a ConnectX hardly slows a QP whose CNPs are far apart. So each mark
/// is answered on all the QPs that have lately had one.
void Engine::notify_backlog(Port& port, ScheduledQp& qp, Time now) {
  constexpr Duration remembered_for = std::chrono::microseconds(500);
  const Duration interval = std::min(settings_.cnp_interval, BacklogMarker::mark_interval);
  ++environment_.counters.rx_backlog_marked;
  queue_cnp(port, qp, interval, now);
  if (qp.type() == QpType::ud) return;

  auto* entry = std::ranges::find(port.backlogged, qp.number(), &BackloggedQp::number);
  if (entry == port.backlogged.end()) entry = std::ranges::min_element(port.backlogged, {}, &BackloggedQp::until);
  *entry = {qp.number(), now + remembered_for};
  if (now < port.next_backlog_cnps) return;
  port.next_backlog_cnps = now + BacklogMarker::mark_interval;
  for (const BackloggedQp& backlogged : port.backlogged) {
    // The number may be another QP's by now.
    ScheduledQp* const other = now < backlogged.until ? qps_.find(backlogged.number) : nullptr;
    if (other != nullptr && other->type() != QpType::ud && other->state() >= QpState::rtr &&
        other->state() != QpState::error && other->link() == port.index)
      queue_cnp(port, *other, interval, now);
  }
}

void Engine::queue_cnp(Port& port, ScheduledQp& qp, Duration interval, Time now) {
  if (now < qp.next_cnp) return;
  qp.owes_cnp = false;
  if (port.cnps.full() || (qp.type() == QpType::ud && packet_.headers.dest_qp == wire::multicast_qp)) return;
  qp.next_cnp = now + interval;
  ++qp.counters().cnps_sent;

  Cnp& cnp = port.cnps.push();
  cnp = qp.type() == QpType::ud ? Cnp{packet_.return_path(port.index), packet_.headers.source_qp}
                                : Cnp{qp.attributes().path, qp.attributes().dest_qp};
  cnp.path = in_cnp_class(cnp.path);
}

void Engine::on_cnp(ScheduledQp& qp, Time now) {
  ++qp.counters().cnps_received;
  if (qp.rate_control() == nullptr) {
    ++environment_.counters.rp_cnp_ignored;
    return;
  }
  ++environment_.counters.rp_cnp_handled;
  qp.on_cnp(now);
}

void Engine::take_metered_turn(Port& port, ScheduledQp& qp, FrameBurst& burst, Time now) {
  const auto account = [&](std::uint64_t bytes) {
    if (qp.rate_control() == nullptr) return;
    qp.rate_control()->on_sent(bytes, now);
    qp.follow_rate_control();
  };
  account(0);
  const std::size_t before = burst.bytes();
  const unsigned priority = qp.priority();
  qp.transmit(burst, turn_frames, now);
  const std::uint64_t bytes = burst.bytes() - before;
  account(bytes);
  port.scheduler.charge(priority, bytes);
  // A higher rate shortens the wait that has begun.
  if (qp.rate_control() != nullptr && qp.waits_for_pacer(now))
    timers_.schedule_by(qp.timer, qp.rate_control()->deadline());
}

bool Engine::takes_pause(Port& port, Time now) {
  const std::optional<wire::Pause> pause = wire::parse_pause(packet_.ethernet);
  if (!pause) return false;
  ++environment_.counters.rx_pause_frames;
  if (port.flow_control) port.flow_control->on_pause(*pause, now);
  return true;
}

Time Engine::advance_flow_control(Port& port, Time now) {
  const unsigned held = port.scheduler.paused() & port.waiting_outside;
  port.scheduler.set_paused(port.flow_control->advance(port.scheduler.occupied() | port.waiting_outside, now));
  const bool released = (held & ~port.scheduler.paused()) != 0;
  return released ? now : std::max(now, port.flow_control->deadline());
}

FlowControl& Engine::flow_control_of(Port& port) {
  activate(port.index);
  PfcSettings settings = settings_.pfc;
  if (port.link->pauses_by_itself()) settings.priorities = 0;
  if (!port.flow_control)
    port.flow_control = std::make_unique<FlowControl>(settings, port.line_rate, environment_.counters);
  return *port.flow_control;
}

unsigned Engine::paused_priorities(unsigned waiting) {
  ports_.front()->waiting_outside = waiting;
  return ports_.front()->scheduler.paused();
}

CongestionProfile Engine::congestion_profile() const {
  return {settings_.congestion,   settings_.cnp_interval,  settings_.cnp_dscp,
          settings_.cnp_priority, ports_.at(0)->line_rate, link(0).window_bytes()};
}

void Engine::adopt(const CongestionProfile& profile) {
  settings_.congestion = profile.congestion;
  settings_.cnp_interval = profile.cnp_interval;
  settings_.cnp_dscp = profile.cnp_dscp;
  settings_.cnp_priority = profile.cnp_priority;
  settings_.line_rate = profile.line_rate;
  settings_.validate();
  for (const auto& port : ports_) port->line_rate = profile.line_rate;
}

void Engine::stall_receiving(Time until, std::uint16_t link) { flow_control_of(*ports_.at(link)).stall(until); }

void Engine::send_pause(unsigned priority, Duration duration, std::uint16_t link) {
  check_range("the priority", priority, 0, wire::priority_count - 1);
  flow_control_of(*ports_.at(link)).pause_peer(priority, last_poll_ + std::min(duration, never - last_poll_));
}

}  // namespace uroce::engine
