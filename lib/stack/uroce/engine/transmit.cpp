#include "engine.hpp"

namespace uroce::engine {

Time Engine::transmit(Time now) {
  environment_.now = now;
  Time deadline = more_may_have_arrived_ ? now : never;
  for (std::size_t index = 0; index < active_count_; ++index) {
    Port& port = *active_ports_[index];
    if (port.flow_control) [[unlikely]]
      deadline = std::min(deadline, advance_flow_control(port, now));
    port.full = port.has_work() && !transmit_on(port, now);
  }
  // Only now, because a UD QP's next message may be for a link that has had its turn.
  std::size_t kept = 0;
  for (Port* const port : std::span(active_ports_).first(active_count_)) {
    const Time due = !port->full && port->has_work() ? now : port->link->deadline();
    deadline = std::min(deadline, due);
    if (steering_ == nullptr || due != never || port->full || port->scheduler.occupied() != 0 || port->flow_control)
      active_ports_[kept++] = port;
    else
      port->is_active = false;
  }
  active_count_ = kept;
  return std::min(deadline, timers_.next_due());
}

FrameBurst Engine::reserve(Port& port, Time now) {
  const std::span<Frame> buffers = port.link->reserve(now);
  FrameBurst burst(buffers.first(std::min(buffers.size(), Link::max_burst)), port.link->takes_packed_frames());
  burst.defer_icrcs(pending_icrcs_);
  if (!environment_.carries_payloads) [[unlikely]]
    burst.omit_payloads();
  if (port.has_dma_mappings) burst.enable_zero_copy(port.link->zero_copy_list());
  return burst;
}

bool Engine::transmit_on(Port& port, Time now) {
  for (std::size_t bursts = 1;; ++bursts) {
    FrameBurst burst = reserve(port, now);
    if (burst.room() == 0) {
      if (bursts > 1) port.link->send(0, now);
      return false;
    }
    if (port.has_urgent()) send_urgent(port, burst);
    while (burst.room() > 0) {
      ScheduledQp* qp = port.scheduler.next();
      if (qp == nullptr) break;
      if (qps_outgrow_cache()) port.scheduler.prefetch_successors();
      if (qp->link() == port.index) take_turn(port, *qp, burst, now);
      reschedule(*qp, now);
    }
    const bool goes_on = burst.used() == Link::max_burst && bursts < port.link->bursts_per_poll() && port.has_work();
    if (goes_on) port.link->expect_more();
    send(port, burst, now);
    if (goes_on) continue;
    // The QPs had nothing more after all, and the link is still waiting for it.
    if (bursts > 1 && burst.used() == 0) port.link->send(0, now);
    return true;
  }
}

void Engine::take_turn(Port& port, ScheduledQp& qp, FrameBurst& burst, Time now) {
  if (qp.is_congested() || port.scheduler.is_weighted()) [[unlikely]] {
    take_metered_turn(port, qp, burst, now);
    return;
  }
  const bool is_alone = port.scheduler.occupied() == 0;
  // In a ping-pong the peer waits for the answer and not for the ACK, so the answer leaves before the ACK is built.
  if (is_alone && burst.used() == 0 && qp.transmit_ahead_of_ack(burst, now)) {
    send(port, burst, now);
    burst = reserve(port, now);
  }
  qp.transmit(burst, is_alone ? burst.room() : turn_frames, now);
}

void Engine::send_urgent(Port& port, FrameBurst& burst) {
  if (port.flow_control && port.flow_control->has_pause_to_send()) {
    std::ranges::copy(wire::encode_pause(port.mac, port.flow_control->take_pause()), burst.next());
    burst.commit(wire::min_frame_bytes);
    ++environment_.counters.tx_pause_frames;
  }
  for (; burst.room() > 0 && port.has_cnp(); port.cnps.pop()) {
    burst.commit(wire::build_cnp(burst.next(), port.cnps.front().path, port.cnps.front().dest_qp));
    ++environment_.counters.np_cnp_sent;
  }
  // Half of each burst is left to the QPs, so that a flood of connection requests cannot stop them.
  const std::size_t spare = port.scheduler.has_work() ? burst.room() / 2 : 0;
  for (; burst.room() > spare && !port.control_frames.empty(); port.control_frames.pop()) {
    std::ranges::copy(port.control_frames.front(), burst.next());
    burst.commit(port.control_frames.front().size());
  }
}

void Engine::send(Port& port, const FrameBurst& burst, Time now) {
  environment_.keys.end_cpu_access();
  if (burst.used() == 0) return;
  pending_icrcs_.store_all();
  environment_.counters.tx_packets += burst.used();
  environment_.counters.tx_bytes += burst.bytes();
  port.link->send(burst.used(), now);
}

void Engine::reschedule(ScheduledQp& qp, Time now) {
  const transport::Demand demand = qp.demand(now);
  if (demand == transport::Demand::ready) wake(qp);
  if (demand == transport::Demand::budget) activate(qp.link()).scheduler.wait_for_budget(qp);
  timers_.schedule_by(qp.timer, qp.deadline(now));
}

}  // namespace uroce::engine
