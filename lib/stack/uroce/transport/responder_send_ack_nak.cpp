// Where ACKs and NAKs are sent. `on_gap` and `refuse` choose a NAK when a request arrives, and `send_acknowledgement`
// builds its packet at the QP's next turn to transmit.
#include "responder.hpp"

namespace uroce::transport {

/// A request came ahead of the expected PSN. Only the first such packet gets a sequence NAK, because a second NAK would
/// restart the sender twice.
void Responder::on_gap(const wire::Packet& packet) {
  qp_.environment.drop(packet, {Drop::psn_gap, packet.headers.psn.value(), Psn(expected_).value()});
  if (std::exchange(awaiting_retry_, true)) return;
  ++qp_.environment.counters.out_of_sequence;
  nak_ = wire::Syndrome::nak(wire::Nak::sequence);
}

/// The expected request cannot be executed. An RNR NAK asks the peer to try again; any other NAK ends the connection.
void Responder::refuse(Verdict verdict) {
  awaiting_retry_ = true;
  if (selective_) selective_->early.clear();
  if (verdict == Verdict::not_ready) {
    nak_ = wire::Syndrome::rnr(qp_.attributes.min_rnr_timer);
    return;
  }
  fatal_ = verdict;
  if (verdict == Verdict::access_error)
    nak_ = wire::Syndrome::nak(wire::Nak::remote_access);
  else if (verdict == Verdict::invalid_request || verdict == Verdict::receive_too_small ||
           verdict == Verdict::bad_xrceth)
    nak_ = wire::Syndrome::nak(wire::Nak::invalid_request);
  else
    nak_ = wire::Syndrome::nak(wire::Nak::remote_operation);
}

wire::Syndrome Responder::credits() const {
  return qp_.shares_receives() ? wire::Syndrome::ack()
                               : wire::Syndrome::ack(wire::credit_code_for(placer_.receives_available()));
}

void Responder::send_acknowledgement(FrameBurst& burst) {
  if (mrc_ && !nak_) [[unlikely]] {
    send_mrc_response(burst);
    return;
  }
  // With selective recovery, a selective ACK takes the plain one's place when there is a gap, or a probe to answer.
  if (selective_ && !nak_ && (selective_->has_news || !selective_->early.empty())) [[unlikely]] {
    send_report(burst);
    return;
  }
  // A NAK names the expected PSN and acknowledges all before it, so it stands in for an ACK that is also due. An
  // ACK stops short of the packets that a peer which was reset has yet to repeat.
  const wire::Headers headers{.opcode = qp_.opcode(wire::op::ack),
                              .dest_qp = qp_.attributes.dest_qp,
                              .psn = Psn(nak_ ? expected_ : expected_ - 1 - uncompared_),
                              .msn = msn_,
                              .syndrome = nak_.value_or(credits())};
  burst.commit(qp_.builder.fill(burst, qp_.builder.begin(burst.next(), headers, 0), {}));
  ack_due_ = false;
  nak_.reset();
  if (!is_failing()) return;

  qp_.failed = true;
  if (fatal_ == Verdict::receive_too_small || fatal_ == Verdict::receive_protection_error)
    placer_.fail_receive(fatal_);
  else if (fatal_ == Verdict::operation_error)
    qp_.environment.raise(EventKind::qp_fatal, qp_.number);
  else  // verbs has no event for a bad XRCETH, and a ConnectX reports an access error
    qp_.environment.raise(fatal_ == Verdict::invalid_request ? EventKind::qp_request_error : EventKind::qp_access_error,
                          qp_.number);
}

}  // namespace uroce::transport
