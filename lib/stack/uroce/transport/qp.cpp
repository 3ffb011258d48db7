#include "qp.hpp"

#include "reset_detector.hpp"

namespace uroce::transport {

Qp::Qp(Environment& environment, QpSetup setup, std::uint32_t datagram_mtu) : context_(environment, std::move(setup)) {
  if (type() == QpType::ud) context_.attributes.path_mtu = datagram_mtu;
}

Qp::~Qp() = default;

void Qp::modify(const QpChange& change, const CongestionSettings& congestion, double line_rate) {
  const QpState from = state();
  const QpAttributes changed = apply(type(), context_.attributes, change);
  if (changed.state == QpState::error) {
    if (from != QpState::error) enter_error();
    return;
  }
  context_.attributes = changed;
  if (change.path && state() == QpState::rtr) {
    context_.algorithm = &congestion::algorithm_of(congestion);
    context_.rate_control = congestion::make_rate_control(congestion, line_rate, changed.path_mtu);
  }
  if (change.rate_limit) context_.set_pace();
  if (change.path) make_builder();

  if (state() == QpState::reset) {
    send_queue_.reset();
    requester_.stop();
    responder_.stop();
    placer_.reset();
    context_.attributes = {.path_mtu = changed.path_mtu};
    context_.rate_control.reset();
    context_.congestion_rate = 0;
    context_.set_pace();
  } else if (state() == QpState::rtr) {
    established_ = false;
    responder_.start();
  } else if (state() == QpState::rts) {
    send_queue_.resume();
    if (from != QpState::rtr) return;
    send_queue_.start(changed.send_psn);
    requester_.start();
  } else if (state() == QpState::sqd && from == QpState::rts) {
    send_queue_.drain_from(is_reliable(type()) ? requester_.first_unsent() : send_queue_.next());
  }
}

void Qp::make_builder() {
  Path path = attributes().path;
  if (algorithm().uses_ecn && path.version == RoceVersion::v2 && (path.traffic_class & wire::ecn_mask) == 0)
    path.traffic_class |= wire::ecn_capable;
  context_.builder = wire::FrameBuilder(path, number(), attributes().dest_qp);
}

void Qp::on_cnp(Time now) {
  context_.rate_control->on_cnp(now);
  context_.follow_rate_control();
  requester_.on_mark();
}

void Qp::tolerate(const Tolerance& tolerance) {
  tolerance_ = std::make_unique<Tolerance>(tolerance);
  predicts_headers_ = false;
  if (type() != QpType::rc) return;
  if (!resets_) resets_ = std::make_unique<ResetDetector>(context_);
  resets_->arm(tolerance);
}

bool Qp::adapt_to(const wire::Packet& packet, Time now) {
  Path& path = context_.attributes.path;
  const MacAddress& sender = packet.ethernet.source;
  if (tolerance_->learns_mac && type() != QpType::ud && sender != path.destination_mac && !sender.is_multicast()) {
    path.destination_mac = sender;
    make_builder();
  }
  if (!resets_ || packet.headers.info().is_response() || responder_.is_failing()) return true;
  using enum ResetDetector::Decision::Action;
  const ResetDetector::Decision decision = resets_->examine(packet, expected_psn(), now);
  if (decision.action == acknowledge || decision.action == ignore) {
    responder_.on_compared_duplicate(packet, decision.action == acknowledge);
    return false;
  }
  if (decision.action == read_again && responder_.repeat_forgotten_read(packet)) return false;
  if (decision.action == restart) {
    responder_.restart_at(decision.psn);
    if (decision.write) placer_.resume(*decision.write);
    if (tolerance_->resync) ++context_.environment.counters.psn_resyncs;
  }
  const bool has_reply = packet.headers.info().operation > wire::Operation::write;
  if (!has_reply || packet.headers.psn == expected_psn()) responder_.acknowledge_all();
  return true;
}

bool Qp::takes_vendor_opcode(std::uint8_t opcode) const {
  using namespace wire::op;
  if (opcode == telemetry_request || opcode == telemetry_reply) return is_reliable(type());
  if (type() == QpType::mrc)
    return wire::is_mrc(opcode) && opcode != mrc_endpoint_request && opcode != mrc_endpoint_response;
  return !wire::is_mrc(opcode) && attributes().recovery == Recovery::selective;
}

bool Qp::admits(const wire::Packet& packet) {
  Environment& environment = context_.environment;
  const wire::Service service = wire::service_of(packet.headers.opcode);
  const bool answers_nothing = state() == QpState::rtr && packet.headers.info().is_response();
  if (state() < QpState::rtr || state() == QpState::error || answers_nothing) [[unlikely]] {
    environment.drop(packet, {Drop::wrong_qp_state, static_cast<std::uint64_t>(state())});
    return false;
  }
  if (service == wire::Service::vendor ? !takes_vendor_opcode(packet.headers.opcode)
                                       : service != service_of(type()) && service != wire::Service::cnp) [[unlikely]] {
    environment.drop(packet, {Drop::wrong_transport, static_cast<std::uint64_t>(service),
                              static_cast<std::uint64_t>(service_of(type()))});
    return false;
  }
  const Path& path = attributes().path;
  if (type() == QpType::ud) return true;
  if (packet.ip.source != path.destination) [[unlikely]] {
    environment.drop(packet, {Drop::wrong_source}).peer = path.destination;
    return false;
  }
  if (packet.ip.destination != path.source) [[unlikely]] {
    environment.drop(packet, {Drop::foreign_address});
    return false;
  }
  return true;
}

void Qp::note_first_packet() {
  if (state() == QpState::rtr && type() != QpType::ud && !std::exchange(established_, true)) [[unlikely]] {
    context_.environment.raise(EventKind::communication_established, number());
    context_.environment.newly_established.push_back(number());
  }
}

void Qp::receive_mrc(const wire::Packet& packet, Time now) {
  note_first_packet();
  if (packet.headers.info().is_response())
    requester_.on_mrc_response(packet, now);
  else
    responder_.on_mrc_request(packet);
  enter_error_if_failed();
}

void Qp::on_probe(const wire::Packet& packet, Time now) {
  if (packet.headers.opcode == wire::op::telemetry_reply)
    requester_.on_telemetry(packet, now);
  else if (type() == QpType::mrc)
    responder_.on_mrc_probe(packet);
  else
    responder_.on_probe(packet);
}

[[gnu::flatten]] void Qp::receive(const wire::Packet& packet, Time now) {
  note_first_packet();
  if (tolerance_) [[unlikely]] {
    if (!adapt_to(packet, now)) return;
  }
  if (type() == QpType::ud)
    placer_.accept_datagram(packet);
  else if (type() == QpType::uc)
    responder_.on_unreliable_request(packet);
  else if (packet.headers.info().is_response())
    requester_.on_response(packet, now);
  else
    responder_.on_reliable_request(packet);
  enter_error_if_failed();
}

void Qp::receive_run(wire::FrameRun& run, wire::Packet& packet, Time now) {
  if (state() == QpState::error) return;
  responder_.on_run(run, packet);
  enter_error_if_failed();
  for (; state() != QpState::error && !run.peek().empty(); run.pop(1)) {
    run.parse(*run.next(), packet);
    receive(packet, now);
  }
}

void Qp::on_timer(Time now, std::optional<Time> peer_read_until) {
  if (!is_reliable(type()) || !may_send()) return;
  requester_.on_timer(now, peer_read_until);
  enter_error_if_failed();
}

Demand Qp::demand(Time now) const {
  if (responder_.has_acknowledgement()) return Demand::ready;
  if (!context_.pacer.allows(now)) return Demand::none;
  if (responder_.has_reply() || requester_.looks_for_losses()) return Demand::ready;
  if (!may_send() || !send_queue_.has_current()) return Demand::none;
  return is_reliable(type()) ? requester_.demand() : Demand::ready;
}

Time Qp::deadline(Time now) const {
  return std::min(requester_.deadline(), waits_for_pacer(now) ? context_.pacer.not_before() : never);
}

[[gnu::flatten]] void Qp::transmit(FrameBurst& burst, std::size_t limit, Time now) {
  const std::size_t spare = burst.room() - std::min(limit, burst.room());
  if (!is_reliable(type())) {
    transmit_unreliable(burst, spare, now);
  } else {
    // Taking turns keeps a peer's endless READs from starving this end's own requests.
    const bool requests_first = responder_.has_reply() && std::exchange(requests_go_first_, !requests_go_first_);
    if (!requests_first) responder_.transmit(burst, spare, now);
    if (requester_.looks_for_losses()) [[unlikely]]
      requester_.repair(burst, spare, now);
    if (may_send() && send_queue_.has_current()) requester_.transmit(burst, spare, now);
    if (requests_first && !context_.failed) responder_.transmit(burst, spare, now);
  }
  enter_error_if_failed();
}

void Qp::transmit_unreliable(FrameBurst& burst, std::size_t spare, Time now) {
  const std::pair first_way(link(), priority());
  while (burst.room() > spare && !context_.failed && demand(now) == Demand::ready &&
         std::pair(link(), priority()) == first_way) {
    SendEntry& entry = send_queue_.current();
    if (entry.status == Status::success && entry.is_local())
      entry.status = send_queue_.run_local_operation();
    else if (entry.status == Status::success)
      send_queue_.send_data_packet(burst, false, now);

    if (entry.status != Status::success) {
      send_queue_.complete_oldest(entry.status);
      context_.attributes.state = QpState::sqe;
      flush();
    } else if (send_queue_.next() == entry.end()) {
      send_queue_.complete_oldest(Status::success);
    }
  }
}

void Qp::enter_error() {
  context_.attributes.state = QpState::error;
  flush();
  requester_.stop();
  responder_.stop();
  context_.rate_control.reset();
  context_.failed = false;
  if (context_.srq || context_.xrc_domain) context_.environment.raise(EventKind::last_receive_reached, number());
}

void Qp::flush() {
  send_queue_.flush();
  if (state() == QpState::error) placer_.flush();
  if (state() != QpState::error) enter_error_if_failed();
}

}  // namespace uroce::transport
