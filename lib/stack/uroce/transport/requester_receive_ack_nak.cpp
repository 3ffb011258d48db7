// What the requester does when an ACK, a NAK or a reply arrives, or when none does in time.
#include "requester.hpp"

namespace uroce::transport {

using wire::Operation;
using wire::Syndrome;

void Requester::on_response(const wire::Packet& packet, Time now) {
  const wire::Headers& headers = packet.headers;
  if (psn_moves_left_ != 0 && moves_to_peers_psn(headers)) [[unlikely]]
    return;
  const Sequence sequence = unwrap(headers.psn, unacked_);
  const bool plain_ack = is_plain_ack(headers);
  // An ACK of what is acknowledged already is how a peer announces new credits.
  if (sequence + (plain_ack ? 1 : 0) < unacked_ || sequence >= first_unsent_) {
    qp_.environment.drop(packet, {Drop::stale_response, headers.psn.value(), Psn(unacked_).value()});
    if (selective_ && headers.info().operation != Operation::ack) selective_->board.on_duplicate();
    return;
  }

  const Sequence first_unacked = unacked_;
  if (selective_) [[unlikely]] {
    on_selective_response(packet, sequence, now);
  } else if (!acknowledge_before(plain_ack ? sequence + 1 : sequence, now)) {
    qp_.environment.drop(packet, {Drop::response_gap, headers.psn.value(), Psn(unacked_).value()});
    if (!recovering_) {
      ++qp_.environment.counters.implied_nak_seq_err;
      ++qp_.counters.naks;
      retry(now);
    }
  } else {
    take_in_turn(packet, now);
  }
  if (timed_) [[unlikely]]
    report_progress(first_unacked, now);
  settle_budget();
}

/// A fixed QP that is ahead from an earlier run would take this run's data for duplicates, and acknowledge it
/// unwritten.
bool Requester::moves_to_peers_psn(const wire::Headers& headers) {
  if (headers.info().operation != Operation::ack || first_unsent_ != unacked_ + 1 || queue_.oldest().length != 0)
    return false;
  const Psn own(unacked_);
  Psn next = own;
  if (headers.syndrome == Syndrome::nak(wire::Nak::sequence))
    next = headers.psn;
  else if (is_plain_ack(headers) && headers.psn - own > 0)
    next = headers.psn + 1;
  // Some QPs acknowledge a duplicate with its own PSN, and only their MSN shows it. A gap makes them tell.
  else if (is_plain_ack(headers) && headers.psn == own && own == Psn(0) && headers.msn > 1 && psn_moves_left_ == 4)
    next = own + (1 << 22);
  else if (is_plain_ack(headers) && headers.psn == own)
    psn_moves_left_ = 0;
  if (next == own) return false;
  --psn_moves_left_;
  queue_.renumber(unacked_ + Psn(next.value() - own.value()).value());
  start();
  settle_budget();
  return true;
}

void Requester::take_in_turn(const wire::Packet& packet, Time now) {
  const wire::Headers& headers = packet.headers;
  if (!is_positive(headers)) {
    on_nak(packet, now);
    return;
  }
  if (headers.info().operation != Operation::ack) on_reply(packet, now);
  if (headers.info().aeth != 0) on_credits(headers.syndrome.code());
}

/// False if that would skip a request whose own response has not come: an implied NAK.
bool Requester::acknowledge_before(Sequence end, Time now) {
  Sequence reached = unacked_;
  if (reached < end && qp_.environment.uses_fast_path) {
    queue_.complete_data_before(end);
    reached = std::max(reached, queue_.empty() ? end : queue_.oldest().first);
  }
  while (reached < end && !queue_.oldest().needs_reply()) {
    const Sequence message_end = queue_.oldest().end();
    reached = std::min(end, message_end);
    if (reached == message_end) queue_.complete_oldest(Status::success);
  }
  if (reached != unacked_) advance_unacked(reached, now);
  return reached == end;
}

void Requester::advance_unacked(Sequence to, Time now) {
  window_.on_acknowledged(to - unacked_);
  unacked_ = to;
  if (queue_.next() < to) queue_.seek(to);  // the first transmission got through after all
  recovering_ = false;
  retries_used_ = rnr_retries_used_ = 0;
  rnr_until_ = never;
  const bool awaits_more = answer_due_before_ > unacked_;
  timer_.on_progress(to, awaits_more, now);
  if (awaits_more) timer_.on_request(qp_.attributes, now);
}

void Requester::on_reply(const wire::Packet& packet, Time now) {
  const SendEntry& entry = queue_.oldest();
  const wire::OpcodeInfo& info = packet.headers.info();
  const bool atomic = entry.opcode == Opcode::compare_swap || entry.opcode == Opcode::fetch_add;
  const std::uint32_t offset = (unacked_ - entry.first) * qp_.mtu();
  const std::uint32_t size = entry.opcode == Opcode::read ? std::min(qp_.mtu(), entry.length - offset) : 0;
  const bool ends_piece = unacked_ + 1 == piece_end(entry, unacked_);

  // The answer to a repeated READ may open with First or with Middle, so only its end is checked. With selective
  // recovery it may end anywhere.
  if (!entry.needs_reply() || info.operation != (atomic ? Operation::atomic_ack : Operation::read_response) ||
      packet.payload.size() != size || (info.last != ends_piece && !selective_)) {
    const bool other_mtu = entry.opcode == Opcode::read && packet.payload.size() != size &&
                           (!info.last || packet.payload.size() > qp_.mtu());
    qp_.environment.drop(packet, other_mtu ? Fault{Drop::mtu_mismatch, packet.payload.size(), qp_.mtu()}
                                           : Fault{Drop::bad_response, packet.headers.opcode, Psn(unacked_).value()});
    fail(Status::bad_response);
    return;
  }

  const Bytes original(reinterpret_cast<const std::uint8_t*>(&packet.headers.operand), sizeof(std::uint64_t));
  if (qp_.environment.carries_payloads && !queue_.oldest_memory().scatter(offset, atomic ? original : packet.payload)) {
    fail(Status::local_protection_error);
    return;
  }
  fetched_bytes_ += atomic ? original.size() : size;
  if (ends_piece && unacked_ < queue_.next()) --replies_due_;
  if (unacked_ + 1 == entry.end()) queue_.complete_oldest(Status::success);
  advance_unacked(unacked_ + 1, now);
}

void Requester::on_nak(const wire::Packet& packet, Time now) {
  const Syndrome syndrome = packet.headers.syndrome;
  if (syndrome.kind() == Syndrome::Kind::rnr) {
    on_rnr(syndrome.code(), now);
  } else if (syndrome == Syndrome::nak(wire::Nak::sequence)) {
    ++qp_.environment.counters.packet_seq_err;
    ++qp_.counters.naks;
    // Soft-RoCE follows an RNR NAK with a sequence NAK for the packets that were already on their way.
    if (rnr_until_ == never) retry(now);
  } else if (syndrome == Syndrome::nak(wire::Nak::invalid_request)) {
    fail(Status::remote_invalid_request);
  } else if (syndrome == Syndrome::nak(wire::Nak::remote_access)) {
    fail(Status::remote_access_error);
  } else if (syndrome == Syndrome::nak(wire::Nak::remote_operation)) {
    fail(Status::remote_operation_error);
  } else {
    qp_.environment.drop(packet, {Drop::bad_response, syndrome.value(), Psn(unacked_).value()});
  }
}

void Requester::on_rnr(std::uint8_t timer_code, Time now) {
  Counters& counters = qp_.environment.counters;
  ++counters.rnr_nak_retry_err;
  ++qp_.counters.rnr_naks;
  if (rnr_until_ != never) return;
  if (qp_.attributes.rnr_retry != infinite_rnr_retry && rnr_retries_used_++ >= qp_.attributes.rnr_retry) {
    fail(Status::rnr_retry_exceeded);
    return;
  }
  counters.rnr_wait_ns += wire::rnr_delay(timer_code).count();
  qp_.counters.rnr_wait_ns += wire::rnr_delay(timer_code).count();
  rnr_until_ = now + wire::rnr_delay(timer_code);
  retries_used_ = 0;  // the peer is there, and waiting for it may take any number of lost packets
  timer_.on_reported_missing(unacked_);
  timer_.stop();
  rewind();
}

/// Credits count from the AETH's MSN. This response has just completed the messages up to that MSN, so the count of
/// completed ones stands in for it.
void Requester::on_credits(std::uint8_t code) {
  credits_limited_ = code != Syndrome::unlimited_credits;
  if (credits_limited_) credit_limit_ = queue_.receives_completed() + wire::credits_of(code);
}

void Requester::on_timer(Time now, std::optional<Time> peer_read_until) {
  if (now >= rnr_until_) rnr_until_ = never;
  using Verdict = RetryTimer::Verdict;
  const Verdict verdict =
      timer_.timed_out(now) ? timer_.judge_timeout(qp_.attributes, peer_read_until, now) : Verdict::wait;
  if (verdict == Verdict::timed_out) {
    ++qp_.environment.counters.local_ack_timeout_err;
    ++qp_.counters.timeouts;
    retry(now);
  } else if (now >= timer_.deadline() && selective_) {
    timer_.on_adaptive_timeout(first_unsent_, mrc_ != nullptr);
    selective_->probe_due = looks_for_losses_ = true;
  } else if (now >= timer_.deadline() || verdict == Verdict::resend_and_wait) {
    ++qp_.environment.counters.roce_adp_retrans;
    timer_.on_adaptive_timeout(first_unsent_);
    if (verdict == Verdict::resend_and_wait) {
      rewind();
    } else {
      ends_to_resend_ = 2;
      looks_for_losses_ = true;
    }
  }
  settle_budget();
}

void Requester::retry(Time now) {
  if (retries_used_++ >= qp_.attributes.retry_count) {
    fail(Status::retry_exceeded);
    return;
  }
  timer_.on_loss({unacked_, first_unsent_}, now);
  if (budget_ != nullptr && budget_->adapts) window_.on_loss(in_flight());
  if (timed_) report_loss(bytes_in_flight(), now);
  rewind();
}

void Requester::rewind() {
  queue_.seek(unacked_);
  answer_due_before_ = probe_end_ = unacked_;
  replies_due_ = ends_to_resend_ = 0;
  recovering_ = true;
  arrived_early_ = 0;
  if (selective_) selective_->board.forget();
  if (mrc_) mrc_->lost.clear();
}

}  // namespace uroce::transport
