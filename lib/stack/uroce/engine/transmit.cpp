#include "engine.hpp"

namespace uroce::engine {

Time Engine::transmit(Time now) {
  Time deadline = more_may_have_arrived_ ? now : never;
  for (const auto& port : ports_) {
    if (port->flow_control) [[unlikely]] {
      const unsigned held = port->scheduler.paused() & port->waiting_outside;
      port->scheduler.set_paused(port->flow_control->advance(port->scheduler.occupied() | port->waiting_outside, now));
      const bool released = (held & ~port->scheduler.paused()) != 0;
      deadline = std::min(deadline, released ? now : std::max(now, port->flow_control->deadline()));
    }
    port->full = port->has_work() && !transmit_on(*port, now);
  }
  // Only now, because a UD QP's next message may be for a link that has had its turn.
  for (const auto& port : ports_)
    deadline = std::min({deadline, !port->full && port->has_work() ? now : never, port->link->deadline()});
  return std::min(deadline, timers_.next_due());
}

bool Engine::transmit_on(Port& port, Time now) {
  const std::span<Frame> buffers = port.link->reserve(now);
  if (buffers.empty()) return false;
  FrameBurst burst(buffers.first(std::min(buffers.size(), Link::max_burst)), port.link->takes_packed_frames());
  burst.defer_icrcs(pending_icrcs_);
  if (port.has_dma_mappings) burst.enable_zero_copy(port.link->zero_copy_list());
  send_urgent(port, burst);
  while (burst.room() > 0) {
    ScheduledQp* qp = port.scheduler.next();
    if (qp == nullptr) break;
    if (qps_outgrow_cache()) port.scheduler.prefetch_successors();
    if (qp->link() == port.index) {
      if (qp->is_congested() || port.scheduler.is_weighted()) [[unlikely]]
        take_metered_turn(port, *qp, burst, now);
      else
        qp->transmit(burst, turn_frames, now);
    }
    reschedule(*qp, now);
  }
  pending_icrcs_.store_all();
  send(port, buffers.first(burst.used()), now);
  return true;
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

void Engine::send(Port& port, std::span<const Frame> frames, Time now) {
  if (frames.empty()) return;
  environment_.counters.tx_packets += frames.size();
  for (const Frame& frame : frames) environment_.counters.tx_bytes += frame.size;
  port.link->send(frames.size(), now);
}

void Engine::reschedule(ScheduledQp& qp, Time now) {
  const transport::Demand demand = qp.demand(now);
  if (demand == transport::Demand::ready) wake(qp);
  if (demand == transport::Demand::budget) ports_[qp.link()]->scheduler.wait_for_budget(qp);
  timers_.schedule_by(qp.timer, qp.deadline(now));
}

}  // namespace uroce::engine
