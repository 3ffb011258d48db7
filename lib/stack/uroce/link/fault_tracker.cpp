#include "fault_tracker.hpp"

#include <uroce/wire/selective_ack.hpp>

namespace uroce {
namespace {

std::optional<FaultOutcome::Request> request_for(Psn missing, const wire::Packet& packet) {
  using enum FaultOutcome::Request;
  const wire::Headers& headers = packet.headers;
  if (headers.psn - missing > 0) return std::nullopt;
  if (headers.info().operation == wire::Operation::read) return read_request;
  if (headers.opcode == wire::op::selective_ack && headers.psn != missing) {
    // It tells of a gap once it holds something beyond it, or answers a probe.
    const auto report = wire::SelectiveAck::parse(packet.payload);
    if (!report || report->run_count == 0)
      return report && report->probe != 0 ? std::optional(selective_ack) : std::nullopt;
    const auto& [offset, count] = report->runs[report->run_count - 1];
    return headers.psn + 1 + offset - missing > 0 ? std::optional(selective_ack) : std::nullopt;
  }
  if (headers.info().operation != wire::Operation::ack || headers.opcode == wire::op::selective_ack)
    return std::nullopt;
  if (headers.syndrome.kind() == wire::Syndrome::Kind::rnr) return rnr_nak;
  return headers.syndrome == wire::Syndrome::nak(wire::Nak::sequence) ? std::optional(sequence_nak) : std::nullopt;
}

}  // namespace

FaultTracker::FaultTracker(const AimedFault& fault, const FaultTarget& target)
    : fault_(fault), target_(target), psn_(target.first + (fault.packet - 1)), highest_(target.first + 0xFFFFFF) {
  outcome_.psn = psn_.value();
}

bool FaultTracker::is_hit(const wire::Packet& packet, Direction direction, Time now) {
  const wire::Headers& headers = packet.headers;
  const bool ours = direction == Direction::sent
                        ? headers.dest_qp == target_.peer_qp && packet.ip.destination == target_.peer
                        : headers.dest_qp == target_.own_qp;
  if (!ours) return false;
  using wire::Operation;
  const Operation operation = headers.info().operation;
  const bool with_requests = direction == target_.requests;
  if (with_requests ? operation < Operation::cnp && operation != Operation::read
                    : operation == Operation::read_response)
    return on_data(packet, direction, now);
  // The peer's own requests, and the answers to them, have PSNs of their own.
  const bool same_psns = operation == Operation::cnp || with_requests != headers.info().is_response();
  if (outcome_.at && direction != data_way_ && same_psns) on_feedback(packet, now - *outcome_.at);
  return false;
}

bool FaultTracker::on_data(const wire::Packet& packet, Direction direction, Time now) {
  const Psn psn = packet.headers.psn;
  const bool is_new = psn - highest_ > 0;
  if (outcome_.at && psn == psn_ && !outcome_.resent_after) {
    outcome_.resent_after = now - *outcome_.at;
    resends_through_ = highest_;
  }
  if (resends_through_ && is_new) resends_through_.reset();
  if (resends_through_) ++outcome_.resent_packets;
  if (is_new) highest_ = psn;

  if (samples_.full()) samples_.pop();
  samples_.push() = {now, bytes_ += packet.payload.size()};
  if (outcome_.cnp_after && ++packets_since_cnp_ == rate_packets) outcome_.rate_after = recent_rate();

  if (psn != psn_ || ++transmissions_ != fault_.transmission) return false;
  outcome_.at = now;
  data_way_ = direction;
  return true;
}

void FaultTracker::on_feedback(const wire::Packet& packet, Duration since) {
  const wire::Headers& headers = packet.headers;
  if (headers.opcode == wire::op::cnp) {
    if (outcome_.cnp_after || fault_.action != AimedFault::Action::mark) return;
    outcome_.cnp_after = since;
    outcome_.rate_before = recent_rate();
    return;
  }
  if (outcome_.acknowledged_after) return;
  if (const auto request = request_for(psn_, packet); request && !outcome_.asked_after && !outcome_.resent_after) {
    outcome_.asked_after = since;
    outcome_.asked_by = *request;
  }
  const bool is_positive = headers.info().aeth != 0 && headers.syndrome.kind() == wire::Syndrome::Kind::ack;
  if (is_positive && headers.psn - psn_ >= 0) outcome_.acknowledged_after = since;
}

std::optional<double> FaultTracker::recent_rate() const {
  if (samples_.empty()) return std::nullopt;
  const Sample& first = samples_.front();
  const Sample& last = samples_[samples_.end_index() - 1];
  if (last.at == first.at) return std::nullopt;
  return 8 * static_cast<double>(last.bytes - first.bytes) / to_seconds(last.at - first.at);
}

}  // namespace uroce
