#pragma once

#include <uroce/transport/message_placer.hpp>
#include <uroce/transport/requester.hpp>
#include <uroce/transport/responder.hpp>
#include <uroce/transport/send_queue.hpp>
#include <uroce/transport/tolerance.hpp>

namespace uroce::transport {

class ResetDetector;

/// A queue pair of any type. It does no I/O and reads no clock: packets and time go in, frames and completions come
/// out.
class Qp : Pinned {
 public:
  /// `datagram_mtu` bounds a UD QP's messages.
  Qp(Environment& environment, QpSetup setup, std::uint32_t datagram_mtu = wire::max_path_mtu);
  ~Qp();

  /// Throws std::invalid_argument, and then changes nothing.
  /// `congestion` counts only for the step to RTR.
  void modify(const QpChange& change, const CongestionSettings& congestion = {CongestionSettings::Algorithm::none},
              double line_rate = 0);
  void tolerate(const Tolerance& tolerance);
  void copy_writes_to(std::shared_ptr<WriteCopies> copies) { placer_.copy_writes_to(std::move(copies)); }
  bool forgives_icrc() const { return tolerance_ && tolerance_->lenient_icrc; }
  congestion::RateControl* rate_control() const { return context_.rate_control.get(); }
  const congestion::Algorithm& algorithm() const { return *context_.algorithm; }
  void follow_rate_control() { context_.follow_rate_control(); }
  void on_cnp(Time now);
  /// See `FixedPeer::finds_psn`.
  void find_peers_psn() { requester_.find_peers_psn(); }
  /// Bits per second that congestion control allows; 0 is no limit.
  double congestion_rate() const { return context_.congestion_rate; }
  bool is_congested() const { return congestion_rate() > 0; }
  void use_budget(congestion::FlightBudget* budget) { requester_.use_budget(budget); }

  PostResult post(const SendRequest& request) {
    const PostResult result = send_queue_.post(request);
    if (state() >= QpState::sqe) [[unlikely]]
      flush();
    return result;
  }
  /// Stops at the first request that cannot be posted. The QP must be able to send.
  PostResult post(std::span<const SendRequest> requests) { return send_queue_.post(requests); }
  PostResult post(const ReceiveRequest& request) {
    const PostResult result = placer_.post(request);
    if (state() == QpState::error) [[unlikely]]
      flush();
    return result;
  }

  /// Whether a packet with this opcode, from the QP's peer, needs nothing but `receive`.
  bool expects(std::uint8_t opcode) const {
    return wire::service_of(opcode) == service_of(type()) && predicts_headers_ &&
           (state() == QpState::rts || (state() == QpState::rtr && !wire::opcode_table[opcode].is_response()));
  }
  /// False, with the drop counted, unless the packet is from this QP's peer and fits its type and state.
  bool admits(const wire::Packet& packet);
  /// For a packet that the QP admits, other than a CNP or a probe. An MRC QP takes them by `receive_mrc`.
  [[gnu::noinline]] void receive(const wire::Packet& packet, Time now);
  /// For the frames after the one that `receive` has just been given as `packet`. It takes those that it can.
  void receive_run(wire::FrameRun& run, wire::Packet& packet, Time now);
  [[gnu::noinline]] void receive_mrc(const wire::Packet& packet, Time now);
  /// For an MRC packet that a switch has cut short.
  void on_trimmed(const wire::Packet& packet) { responder_.on_trimmed(packet); }
  /// For a probe, or a reply with telemetry.
  void on_probe(const wire::Packet& packet, Time now);
  void on_timer(Time now, std::optional<Time> peer_read_until = never);
  void finish_flush(std::uint64_t serial, bool durable) { responder_.finish_flush(serial, durable); }

  Demand demand(Time now) const;
  /// The link on which the next frame leaves.
  std::uint16_t link() const { return send_queue_.current_link(); }
  std::uint8_t priority() const { return send_queue_.current_priority(); }
  /// Sends at most `limit` frames, all for `link()` and `priority()`.
  void transmit(FrameBurst& burst, std::size_t limit, Time now);
  /// Sends the QP's answer to a message, if that is one packet, and leaves the message's ACK for the next turn.
  bool transmit_ahead_of_ack(FrameBurst& burst, Time now) {
    return responder_.owes_only_ack() && may_send() && requester_.transmit_lone_packet(burst, now);
  }
  /// When `on_timer` is due, or the pacer next allows a frame.
  Time deadline(Time now) const;
  bool waits_for_pacer(Time now) const {
    return !context_.pacer.allows(now) &&
           (responder_.has_reply() || send_queue_.has_current() || requester_.looks_for_losses());
  }
  bool holds_receive() const { return placer_.holds_receive(); }
  bool owes_acknowledgement() const { return responder_.has_acknowledgement(); }

  std::uint32_t number() const { return context_.number; }
  QpType type() const { return context_.type; }
  QpState state() const { return context_.attributes.state; }
  const QpSetup& setup() const { return context_; }
  const SendQueue& send_queue() const { return send_queue_; }
  /// As last modified. The PSNs are the first ones, not the current ones.
  const QpAttributes& attributes() const { return context_.attributes; }
  const QpCounters& counters() const { return context_.counters; }
  QpCounters& counters() { return context_.counters; }
  std::uint64_t arrived_bytes() const { return placer_.placed_bytes() + requester_.fetched_bytes(); }
  std::uint64_t arrived_uc_messages() const { return responder_.unreliable_messages(); }
  Psn expected_psn() const { return responder_.expected_psn(); }
  Psn next_send_psn() const { return Psn(send_queue_.next()); }

 private:
  void make_builder();
  bool takes_vendor_opcode(std::uint8_t opcode) const;
  void note_first_packet();
  /// Applies the `Tolerance`. False if the packet needs no further handling.
  [[gnu::noinline]] bool adapt_to(const wire::Packet& packet, Time now);
  bool may_send() const { return state() == QpState::rts || state() == QpState::sqd; }
  [[gnu::noinline, gnu::flatten]] void transmit_unreliable(FrameBurst& burst, std::size_t spare, Time now);
  void enter_error_if_failed() {
    if (context_.failed) [[unlikely]]
      enter_error();
  }
  [[gnu::noinline]] void enter_error();
  void flush();

  QpContext context_;
  SendQueue send_queue_{context_};
  Requester requester_{context_, send_queue_};
  MessagePlacer placer_{context_};
  Responder responder_{context_, placer_};
  std::unique_ptr<Tolerance> tolerance_;
  std::unique_ptr<ResetDetector> resets_;
  bool predicts_headers_ = type() != QpType::ud && type() != QpType::mrc;
  bool established_ = false;
  bool requests_go_first_ = false;
};

}  // namespace uroce::transport
