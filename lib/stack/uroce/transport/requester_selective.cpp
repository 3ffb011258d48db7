#include "requester.hpp"

namespace uroce::transport {

void Requester::on_selective_response(const wire::Packet& packet, Sequence sequence, Time now) {
  Scoreboard& board = selective_->board;
  const bool is_ack = is_plain_ack(packet.headers);
  const Sequence executed_end = is_ack ? sequence + 1 : sequence;
  if (packet.headers.opcode == wire::op::selective_ack) {
    const std::optional<wire::SelectiveAck> report = wire::SelectiveAck::parse(packet.payload);
    if (!report || !is_ack) {
      qp_.environment.drop(packet, {Drop::bad_response, packet.headers.opcode, Psn(unacked_).value()});
      return;
    }
    board.on_report(*report, executed_end);
  }
  board.on_executed(executed_end);

  if (acknowledge_before(executed_end, now))
    take_in_turn(packet, now);
  else if (!is_ack)
    hold_early(packet, sequence);
  while (!qp_.failed && (unacked_ < board.executed_end() || !selective_->early.empty())) {
    acknowledge_before(std::max(unacked_, board.executed_end()), now);
    const wire::Packet* early = selective_->early.take(unacked_);
    if (early == nullptr) break;
    take_in_turn(*early, now);
    selective_->early.release_taken();
  }

  count_early_arrivals();
  looks_for_losses_ |= !selective_->early.empty() || std::max(board.known_end(), board.executed_end()) > unacked_;
}

/// What has arrived ahead of a gap leaves room in the window, for as far as gaps can be kept track of.
void Requester::count_early_arrivals() {
  const Scoreboard& board = selective_->board;
  const std::uint32_t unacknowledged = queue_.next() - unacked_;
  arrived_early_ = std::min({board.held_count() + selective_->early.size(), std::max(unacknowledged, 1U) - 1,
                             std::max(board.reach(), window_.most()) - window_.most()});
}

void Requester::hold_early(const wire::Packet& packet, Sequence sequence) {
  const wire::Headers& headers = packet.headers;
  // An RNR NAK or a sequence NAK is not held, because it would be out of date once the gap is filled. Loss detection
  // finds the request that it refused.
  const bool asks_for_retry =
      headers.opcode == wire::op::ack && (headers.syndrome.kind() == wire::Syndrome::Kind::rnr ||
                                          headers.syndrome == wire::Syndrome::nak(wire::Nak::sequence));
  using enum EarlyPackets::Outcome;
  const auto outcome = asks_for_retry ? no_room : selective_->early.hold(packet, {sequence, sequence + 1}, unacked_);
  if (outcome == held_after_gap) ++qp_.environment.counters.implied_nak_seq_err;
  if (outcome == duplicate) selective_->board.on_duplicate();
  if (outcome == held || outcome == held_after_gap)
    ++qp_.environment.counters.early_packets;
  else
    qp_.environment.drop(packet, {Drop::response_gap, headers.psn.value(), Psn(unacked_).value()});
}

void Requester::repair_selectively(const Turn& turn) {
  const Scoreboard& board = selective_->board;
  const auto& early = selective_->early.runs();
  const Sequence end = std::min(queue_.next(), unacked_ + board.reach());
  const Sequence answered_end = std::max(board.executed_end(), early.empty() ? 0 : early.back().end);
  const Sequence held_end = board.held().empty() ? 0 : board.held().back().end;

  const bool finished =
      for_each_gap({unacked_, std::min(answered_end, end)}, early,
                   [&](SequenceRange gap) { return resend_lost(gap, answered_end, Missing::responses, turn); }) &&
      for_each_gap({std::max(unacked_, answered_end), std::min(board.known_end(), end)}, board.held(),
                   [&](SequenceRange gap) { return resend_lost(gap, held_end, Missing::requests, turn); });
  if (!finished) return;
  if (selective_->probe_due && !has_room(turn)) return;
  if (std::exchange(selective_->probe_due, false) && queue_.next() > unacked_) send_probe(turn.burst, turn.now);
  looks_for_losses_ = false;
}

bool Requester::resend_lost(SequenceRange gap, Sequence arrived_end, Missing missing, const Turn& turn) {
  const Scoreboard& board = selective_->board;
  for (Sequence sequence = gap.first; sequence < gap.end;) {
    if (!board.is_lost(sequence, arrived_end)) {
      ++sequence;
      continue;
    }
    const SendEntry& entry = queue_.entry_at(sequence);
    if (!entry.needs_reply() && missing == Missing::responses) {
      sequence = entry.end();
      continue;
    }
    // If the READ request was lost, ask for the whole piece again. If responses were lost, ask only for those.
    const Sequence limit = entry.needs_reply() ? piece_end(entry, sequence) : sequence + 1;
    Sequence end = missing == Missing::requests ? limit : sequence + 1;
    while (end < std::min(limit, gap.end) && board.is_lost(end, arrived_end)) ++end;
    if (!has_room(turn) || !resend({sequence, end}, turn)) return false;
    if (timed_) report_loss(qp_.mtu(), turn.now);
    timer_.on_reported_missing(sequence);
    timer_.time_answer(end, turn.now);
    sequence = end;
  }
  return true;
}

void Requester::send_probe(FrameBurst& burst, Time now) {
  std::array<std::uint8_t, wire::probe_payload_bytes> number{};
  store_be32(number.data(), selective_->board.on_probe(queue_.next()));
  const wire::Headers headers{
      .opcode = wire::op::probe, .ack_request = true, .dest_qp = qp_.attributes.dest_qp, .psn = Psn(queue_.next())};
  burst.commit(qp_.builder.build(burst.next(), headers, number));
  ++qp_.environment.counters.probes_sent;
  timer_.on_request(qp_.attributes, now);
}

}  // namespace uroce::transport
