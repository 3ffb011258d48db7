// An MRC requester sprays its packets over many paths, so their order says nothing about loss. It learns of a trimmed
// packet from its NACK, and of any other loss from the time by which later packets have overtaken it.
#include "requester.hpp"

namespace uroce::transport {

using wire::mrc::Nack;
using wire::mrc::Sack;

void Requester::on_mrc_response(const wire::Packet& packet, Time now) {
  const std::uint8_t opcode = packet.headers.opcode;
  const auto sack = opcode == wire::op::mrc_sack ? Sack::parse(packet.payload) : std::nullopt;
  const auto nack = opcode == wire::op::mrc_nack ? Nack::parse(packet.payload) : std::nullopt;
  const bool is_ack = packet.headers.info().operation == wire::Operation::ack;
  if (const Sequence last = unwrap(packet.headers.psn, unacked_);
      is_ack && is_positive(packet.headers) && last < first_unsent_)
    on_arrived({unacked_, last + 1}, now);
  if (is_ack)
    on_response(packet, now);
  else if (sack && unwrap(sack->cumulative, unacked_) < first_unsent_)
    on_sack(*sack, unwrap(sack->cumulative, unacked_) + 1, now);
  else if (nack)
    on_nack(*nack, now);
  else
    qp_.environment.drop(packet, {Drop::bad_response, opcode, Psn(unacked_).value()});
  if (qp_.failed) return;

  std::erase_if(mrc_->lost, [&](Sequence sequence) { return sequence < unacked_; });
  find_mrc_losses(now);
  looks_for_losses_ = !mrc_->lost.empty() || selective_->probe_due;
  limit_immediates();
  settle_budget();
}

/// MRC has no credits, but a responder holds only so many immediates, and the same rule keeps to that.
void Requester::limit_immediates() {
  credits_limited_ = true;
  credit_limit_ = queue_.receives_completed() + wire::mrc::max_immediates;
}

void Requester::on_sack(const Sack& sack, Sequence arrived_end, Time now) {
  Mrc& mrc = *mrc_;
  const Sequence cumulative = arrived_end - 1;
  if (const std::optional<EntropySet::Index> path = mrc.paths.find(sack.entropy)) {
    mrc.paths.on_answer(*path);
    if (sack.answers_probe) mrc.paths.on_probe_answered(*path);
    if (sack.mark == Sack::Mark::congested) mrc.paths.on_congested(*path);
    if (sack.mark == Sack::Mark::bad_path) mrc.paths.on_lost(*path);
  }

  std::optional<Time> sent_at;
  if (!sack.answers_probe) {
    const SendLog::Entry* trigger = timed_->log.find(cumulative + sack.trigger);
    if (trigger != nullptr && !trigger->is_ambiguous) sent_at = trigger->sent_at;
  } else if (const auto [id, probed_at] = mrc.probes[static_cast<std::uint16_t>(sack.trigger) % mrc.probes.size()];
             id != 0 && id == static_cast<std::uint16_t>(sack.trigger)) {
    mrc.newest_arrival = std::max(mrc.newest_arrival, probed_at);
    timer_.on_round_trip(now - probed_at);
    // A probe is short, so its round trip would pass for the path's least.
    if (mrc.least_round_trip == Duration::max()) mrc.least_round_trip = now - probed_at;
  }
  if (sent_at) {
    mrc.least_round_trip = std::min(mrc.least_round_trip, now - *sent_at);
    timer_.on_round_trip(now - *sent_at);
  }

  on_arrived({unacked_, arrived_end}, now);
  for (std::uint64_t bits = sack.bitmap; bits != 0;) {
    const int skipped = std::countr_zero(bits);
    const Sequence first = cumulative + sack.bitmap_offset + skipped;
    on_arrived({first, first + std::countr_one(bits >> skipped)}, now);
    bits &= bits + (std::uint64_t{1} << skipped);
  }
  // Only an ACK completes a message, so its last packet stays unacknowledged until then.
  if (const Sequence end = queue_.empty() ? 0 : std::min(arrived_end, queue_.oldest().end() - 1); end > unacked_) {
    selective_->board.on_executed(end);
    advance_unacked(end, now);
  }
  count_early_arrivals();

  const std::uint32_t received = sack.received.value_or(mrc.received);
  const std::int32_t growth = std::max(Psn(received) - Psn(mrc.received), 0);
  if (growth > 0) mrc.received = received;
  timed_->is_marked = sack.mark == Sack::Mark::congested;
  if (growth > 0 || sent_at) report_ack(std::uint64_t{Sack::byte_unit} * growth, sent_at, now);
}

void Requester::on_arrived(SequenceRange range, Time now) {
  range = {std::max(range.first, unacked_), std::min(range.end, first_unsent_)};
  if (range.first >= range.end) return;
  Mrc& mrc = *mrc_;
  const auto note = [&](SendLog::Entry& entry) {
    if (std::exchange(entry.is_lost, false)) std::erase(mrc.lost, entry.sequence);
    if (!entry.is_ambiguous) mrc.paths.on_delivered(entry.path);
    // No answer to the second copy can be here yet, so the first was only late.
    if (entry.is_ambiguous && now - entry.sent_at < mrc.least_round_trip)
      mrc.reordering = std::max(mrc.reordering * 5 / 4, std::min(mrc.least_round_trip, now - entry.sent_at) * 2);
    else if (entry.sent_at >= mrc.newest_arrival)
      mrc.newest_arrival = entry.sent_at;
    else
      mrc.reordering = std::max(mrc.reordering, mrc.newest_arrival - entry.sent_at);
  };
  for_each_gap(range, selective_->board.held(), [&](SequenceRange news) {
    for (Sequence sequence = news.first; sequence < news.end; ++sequence)
      if (SendLog::Entry* entry = timed_->log.find(sequence)) note(*entry);
    return true;
  });
  selective_->board.on_arrived(range);
}

void Requester::on_nack(const Nack& nack, Time now) {
  ++qp_.environment.counters.packet_seq_err;
  ++qp_.counters.naks;
  const Sequence sequence = unwrap(nack.psn, unacked_);
  if (sequence < unacked_ || sequence >= queue_.next()) return;
  if (nack.reason == Nack::unexpected) {
    fail(Status::remote_operation_error);
    return;
  }
  // A NACK from another path is about an earlier copy.
  SendLog::Entry* entry = timed_->log.find(sequence);
  if (entry == nullptr || entry->is_lost || mrc_->paths.find(nack.entropy) != entry->path) return;
  // At the last hop, every path has the same queue.
  if (nack.reason == Nack::trimmed) mrc_->paths.on_congested(entry->path);
  entry->is_ambiguous = false;
  mark_lost(*entry, now);
}

void Requester::mark_lost(SendLog::Entry& entry, Time now) {
  entry.is_lost = true;
  mrc_->lost.push_back(entry.sequence);
  report_loss(entry.bytes, now);
}

void Requester::find_mrc_losses(Time now) {
  Mrc& mrc = *mrc_;
  if (mrc.newest_arrival == Time::min() || mrc.least_round_trip == Duration::max()) return;
  // After a lost SACK, a packet seems to have been overtaken by far more than it was.
  mrc.reordering = std::min(mrc.reordering, timer_.longest_round_trip());
  const Time overtaken_before = mrc.newest_arrival - std::max(mrc.least_round_trip, 2 * mrc.reordering);
  for_each_gap({unacked_, queue_.next()}, selective_->board.held(), [&](SequenceRange gap) {
    for (Sequence sequence = gap.first; sequence < gap.end; ++sequence) {
      SendLog::Entry* entry = timed_->log.find(sequence);
      if (entry == nullptr || entry->is_lost) continue;
      // Packets are first sent in order, so after one that is too young only younger ones follow.
      if (entry->sent_at >= overtaken_before && !entry->was_resent) return false;
      if (entry->sent_at >= overtaken_before) continue;
      mrc.paths.on_lost(entry->path);
      mrc.reordering -= mrc.reordering / 64;
      entry->is_ambiguous = true;
      mark_lost(*entry, now);
    }
    return true;
  });
}

void Requester::repair_mrc(const Turn& turn) {
  std::vector<Sequence>& lost = mrc_->lost;
  // What is lost is no longer in flight. The next SACK brings the QP back here if the window stops it.
  while (!lost.empty() && in_flight() < window_.packets() + lost.size()) {
    if (!has_room(turn)) return;
    const Sequence sequence = lost.front();
    lost.erase(lost.begin());
    if (!resend({sequence, sequence + 1}, turn)) break;
  }
  if (selective_->probe_due && !has_room(turn)) return;
  if (std::exchange(selective_->probe_due, false) && queue_.next() > unacked_) {
    send_mrc_probe(turn.burst, mrc_->paths.likeliest(), turn.now);
    timer_.on_request(qp_.attributes, turn.now);
  }
  looks_for_losses_ = false;
}

EntropySet::Index Requester::choose_path(FrameBurst& burst, Time now) {
  Mrc& mrc = *mrc_;
  if (now >= mrc.next_path_probe && burst.room() >= 2 && mrc.least_round_trip != Duration::max()) {
    mrc.next_path_probe = now + mrc.least_round_trip;
    if (const std::optional<EntropySet::Index> bad = mrc.paths.next_to_probe()) send_mrc_probe(burst, *bad, now);
  }
  const EntropySet::Index path = mrc.paths.next();
  qp_.builder.set_entropy(mrc.paths.value_of(path));
  return path;
}

void Requester::send_mrc_probe(FrameBurst& burst, EntropySet::Index path, Time now) {
  std::array<std::uint8_t, wire::mrc::Probe::size> payload{};
  mrc_->probe_id = mrc_->probe_id % UINT16_MAX + 1;
  mrc_->probes[mrc_->probe_id % mrc_->probes.size()] = {mrc_->probe_id, now};
  wire::mrc::Probe{mrc_->probe_id, wire::mrc::ids_of(qp_.number, qp_.attributes.dest_qp)}.write(payload.data());
  qp_.builder.set_entropy(mrc_->paths.value_of(path));
  const wire::Headers headers{
      .opcode = wire::op::mrc_probe, .dest_qp = qp_.attributes.dest_qp, .psn = Psn(first_unsent_)};
  burst.commit(qp_.builder.build(burst.next(), headers, payload));
  ++qp_.environment.counters.probes_sent;
}

}  // namespace uroce::transport
