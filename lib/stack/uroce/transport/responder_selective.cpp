#include <uroce/wire/selective_ack.hpp>

#include "responder.hpp"

namespace uroce::transport {

void Responder::hold_early(const wire::Packet& packet, Sequence sequence) {
  const wire::Headers& headers = packet.headers;
  const std::uint32_t span = headers.info().operation == wire::Operation::read ? qp_.packets_for(headers.length) : 1;
  Counters& counters = qp_.environment.counters;
  using enum EarlyPackets::Outcome;
  const auto outcome = selective_->early.hold(packet, {sequence, sequence + span}, expected_);
  if (outcome == no_room && selective_->early.empty()) {
    on_gap(packet);  // with nothing to report, only a NAK tells of the loss
    return;
  }
  ack_due_ = true;
  if (outcome == held_after_gap) ++counters.out_of_sequence;
  if (outcome == duplicate) {
    ++counters.duplicate_request;
    note_duplicate();
  }
  if (outcome == held || outcome == held_after_gap)
    ++counters.early_packets;
  else
    qp_.environment.drop(packet, {Drop::psn_gap, headers.psn.value(), Psn(expected_).value()});
}

void Responder::execute_early() {
  while (const wire::Packet* packet = qp_.failed ? nullptr : selective_->early.take(expected_)) {
    if (const Verdict verdict = execute(*packet); verdict != Verdict::done) {
      refuse(verdict);
      return;
    }
  }
  ack_due_ = true;
}

void Responder::note_duplicate() {
  ++selective_->duplicates;
  selective_->has_news = true;
}

void Responder::on_probe(const wire::Packet& packet) {
  if (packet.payload.size() != wire::probe_payload_bytes) {
    qp_.environment.drop(packet, {Drop::length_mismatch, packet.payload.size(), wire::probe_payload_bytes});
    return;
  }
  selective_->probe = load_be32(packet.payload.data());
  selective_->has_news = ack_due_ = true;
}

/// The READ goes on undisturbed, so that what was not lost is not sent again.
void Responder::repeat_part(const Reply& read, const wire::Headers& request, SequenceRange range) {
  range.end = std::min(range.end, read.first_unsent);
  if (range.first >= range.end) return;
  replies_.add_repeat({.first = range.first,
                       .end = range.end,
                       .next = range.first,
                       .stop = range.end,
                       .source = {request.address, request.rkey},
                       .remaining = request.length,
                       .msn = read.msn,
                       .first_unsent = range.end,
                       .domain = read.domain});
}

void Responder::send_report(FrameBurst& burst) {
  const auto& runs = selective_->early.runs();
  wire::SelectiveAck report{++selective_->reports, selective_->probe, selective_->duplicates,
                            std::min(runs.size(), wire::SelectiveAck::max_runs)};
  for (std::size_t i = 0; i < report.run_count; ++i)
    report.runs[i] = {static_cast<std::uint16_t>(runs[i].first - expected_),
                      static_cast<std::uint16_t>(runs[i].end - runs[i].first)};
  const wire::Headers headers{.opcode = wire::op::selective_ack,
                              .dest_qp = qp_.attributes.dest_qp,
                              .psn = Psn(expected_ - 1),
                              .msn = msn_,
                              .syndrome = credits()};
  std::uint8_t* payload = qp_.builder.begin(burst.next(), headers, report.size());
  report.write(payload);
  burst.commit(qp_.builder.seal(burst.next(), payload + report.size()));
  ack_due_ = selective_->has_news = false;
}

}  // namespace uroce::transport
