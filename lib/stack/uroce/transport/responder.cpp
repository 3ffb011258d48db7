#include "responder.hpp"

#include <atomic>

namespace uroce::transport {
namespace {

using wire::Operation;

constexpr int ticket_sequence_bits = 48;

}  // namespace

void Responder::start() {
  stop();
  expected_ = first_sequence(qp_.attributes.receive_psn);
  msn_ = 0;
  generation_ = ++qp_.environment.connections;
  replies_.reset(qp_.attributes.max_dest_rd_atomic);
  if (qp_.type == QpType::mrc)
    start_mrc();
  else if (qp_.attributes.recovery == Recovery::selective)
    selective_ = std::make_unique<Selective>(qp_.environment.early_packets);
}

void Responder::restart_at(Psn psn) {
  start();
  placer_.abandon();
  expected_ = first_sequence(psn);
}

void Responder::stop() {
  ack_due_ = awaiting_retry_ = false;
  uncompared_ = 0;
  nak_.reset();
  fatal_ = Verdict::done;
  replies_.reset(0);
  selective_.reset();
  mrc_.reset();
}

void Responder::on_reliable_request(const wire::Packet& packet) {
  const Sequence sequence = unwrap(packet.headers.psn, expected_);
  if (fatal_ != Verdict::done) [[unlikely]] {
    qp_.environment.drop(packet, {Drop::wrong_qp_state, static_cast<std::uint64_t>(QpState::error)});
  } else if (sequence < expected_) [[unlikely]] {
    on_duplicate(packet, sequence);
  } else if (sequence > expected_) [[unlikely]] {
    if (selective_ && !awaiting_retry_)
      hold_early(packet, sequence);
    else
      on_gap(packet);
  } else [[likely]] {
    // A NAK that has not left yet is out of date now.
    awaiting_retry_ = false;
    nak_.reset();
    if (const Verdict verdict = execute(packet); verdict != Verdict::done)
      refuse(verdict);
    else if (selective_ && !selective_->early.empty()) [[unlikely]]
      execute_early();
  }
}

void Responder::on_unreliable_request(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  if (headers.psn != Psn(expected_) && !std::exchange(awaiting_retry_, true))
    ++qp_.environment.counters.out_of_sequence;
  if (headers.info().first) {
    placer_.abandon();
  } else if (headers.psn != Psn(expected_)) {
    const Drop reason = headers.psn - Psn(expected_) > 0 ? Drop::psn_gap : Drop::duplicate;
    qp_.environment.drop(packet, {reason, headers.psn.value(), Psn(expected_).value()});
    placer_.abandon();
    return;
  }
  expected_ = first_sequence(headers.psn + 1);
  awaiting_retry_ = false;

  const Verdict verdict = placer_.accept(packet);
  if (verdict == Verdict::done) {
    unreliable_messages_ += headers.info().last ? 1 : 0;
    return;
  }
  placer_.abandon();
  if (verdict == Verdict::receive_too_small || verdict == Verdict::receive_protection_error) {
    placer_.fail_receive(verdict);
    qp_.failed = true;
  }
}

Verdict Responder::execute(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  if (is_xrc(qp_.type)) [[unlikely]] {
    if (const Verdict verdict = placer_.select_srq(packet); verdict != Verdict::done) return verdict;
  }
  if (info.operation > Operation::write) return execute_with_reply(packet);
  if (const Verdict verdict = placer_.accept(packet); verdict != Verdict::done) return verdict;
  ++expected_;
  msn_ += info.last ? 1 : 0;
  ack_due_ |= headers.ack_request;
  return Verdict::done;
}

Verdict Responder::execute_with_reply(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const wire::OpcodeInfo& info = headers.info();
  if (const Verdict verdict = placer_.check_order(packet); verdict != Verdict::done) return verdict;
  if (!replies_.has_room())
    return placer_.refuse(packet, Verdict::invalid_request,
                          {Drop::too_many_reads, replies_.capacity() + 1, replies_.capacity()});
  if (info.operation == Operation::flush) return start_flush(packet);

  Reply reply{.first = expected_,
              .end = expected_ + 1,
              .next = expected_,
              .source = {headers.address, headers.rkey},
              .msn = msn_ + 1,
              .first_unsent = expected_,
              .domain = qp_.domain,
              .operation = info.operation};
  const Verdict verdict = info.operation == Operation::read ? start_read(packet, reply) : run_atomic(packet, reply);
  if (verdict != Verdict::done) return verdict;
  expected_ = reply.stop = reply.end;
  ++msn_;
  ack_due_ = false;  // the reply acknowledges all that came before
  replies_.add(reply);
  return Verdict::done;
}

Verdict Responder::start_read(const wire::Packet& packet, Reply& reply) {
  const std::uint32_t length = packet.headers.length;
  if (length > wire::max_message_bytes)
    return placer_.refuse(packet, Verdict::invalid_request, {Drop::length_mismatch, length, wire::max_message_bytes});
  Verdict verdict = Verdict::done;
  placer_.reach(packet, reply.source, length, Access::remote_read, verdict);
  if (verdict != Verdict::done) return verdict;
  reply.remaining = length;
  reply.end = reply.first + qp_.packets_for(length);
  ++qp_.environment.counters.rx_read_requests;
  qp_.counters.read_bytes += length;
  return Verdict::done;
}

Verdict Responder::run_atomic(const wire::Packet& packet, Reply& reply) {
  constexpr std::size_t size = sizeof(std::uint64_t);
  const wire::Headers& headers = packet.headers;
  const bool is_write = reply.operation == Operation::atomic_write;
  if (is_write && (packet.payload.size() != size || headers.length != size))
    return placer_.refuse(
        packet, Verdict::invalid_request,
        {Drop::length_mismatch, headers.length != size ? headers.length : packet.payload.size(), size});
  const Fault misaligned{Drop::misaligned_atomic, headers.address};
  if (headers.address % size != 0) return placer_.refuse(packet, Verdict::invalid_request, misaligned);
  Verdict verdict = Verdict::done;
  std::uint8_t* target = placer_.reach(packet, reply.source, size, reply.atomic_access(), verdict);
  if (target == nullptr) return verdict;
  if (reinterpret_cast<std::uintptr_t>(target) % size != 0)
    return placer_.refuse(packet, Verdict::invalid_request, misaligned);

  reply.value = is_write ? load<std::uint64_t>(packet.payload.data()) : headers.operand;
  reply.compare = headers.compare;
  reply.unexecuted = replies_.holds_back_atomics();
  if (!reply.unexecuted) reply.execute_atomic(*reinterpret_cast<std::uint64_t*>(target));
  ++qp_.environment.counters.rx_atomic_requests;
  return Verdict::done;
}

Verdict Responder::start_flush(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const bool persistent = (headers.flush & wire::flush_persistent) != 0;
  const bool global = (headers.flush & wire::flush_global) != 0 || !persistent;
  const Access needed =
      (persistent ? Access::flush_persistent : Access::none) | (global ? Access::flush_global : Access::none);

  const memory::KeyEntry* entry = qp_.environment.keys.find_remote(headers.rkey, qp_.accessor());
  RemoteAddress start{headers.address, headers.rkey};
  std::uint64_t length = headers.length;
  if ((headers.flush & wire::flush_whole_region) != 0) {
    if (entry == nullptr) return placer_.refuse(packet, Verdict::access_error, {Drop::bad_rkey, headers.rkey});
    start.address = entry->address;
    length = entry->bytes.size();
  }
  Verdict verdict = Verdict::done;
  std::uint8_t* target = placer_.reach(packet, start, length, needed, verdict);
  if (verdict != Verdict::done) return verdict;

  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (target != nullptr && entry->region != nullptr) entry = entry->region;
  const Sequence sequence = expected_++;
  ack_due_ = false;
  const Reply& reply = replies_.add({.first = sequence,
                                     .end = expected_,
                                     .next = sequence,
                                     .stop = expected_,
                                     .msn = ++msn_,
                                     .first_unsent = sequence,
                                     .domain = qp_.domain,
                                     .operation = Operation::flush,
                                     .deferred = persistent && target != nullptr && entry->persist});
  if (reply.deferred)
    entry->persist({target, length}, {qp_.number, sequence ^ (std::uint64_t{generation_} << ticket_sequence_bits)});
  return Verdict::done;
}

void Responder::finish_flush(std::uint64_t serial, bool durable) {
  Reply* reply = replies_.find(serial ^ (std::uint64_t{generation_} << ticket_sequence_bits));
  if (reply == nullptr || !reply->deferred) return;
  reply->deferred = false;
  reply->failed = !durable;
}

void Responder::on_duplicate(const wire::Packet& packet, Sequence sequence) {
  const wire::Headers& headers = packet.headers;
  const Operation operation = headers.info().operation;
  const Fault duplicate{Drop::duplicate, headers.psn.value(), Psn(expected_).value()};
  ++qp_.environment.counters.duplicate_request;
  if (operation <= Operation::write) {
    qp_.environment.drop(packet, duplicate);
    if (selective_) note_duplicate();
    ack_due_ = true;
    return;
  }

  Reply* reply = replies_.find(sequence);
  const bool is_read = operation == Operation::read;
  const Sequence stop = sequence + (is_read ? qp_.packets_for(headers.length) : 1);
  if (reply == nullptr || reply->operation != operation || stop > reply->end || sequence > reply->first_unsent) {
    qp_.environment.drop(packet, duplicate);
    return;
  }
  if (is_read) {
    // A late copy of a finished READ may name a key that is gone by now. That is no error of the peer's.
    Verdict verdict = Verdict::done;
    qp_.domain = reply->domain;
    placer_.reach(packet, {headers.address, headers.rkey}, headers.length, Access::remote_read, verdict);
    if (verdict != Verdict::done) return;
    if (selective_) {
      repeat_part(*reply, headers, {sequence, stop});
      return;
    }
    reply->source = {headers.address, headers.rkey};
    reply->remaining = headers.length;
  }
  reply->next = sequence;
  reply->stop = stop;
  reply->opening = true;
  replies_.rescan();
}

void Responder::on_compared_duplicate(const wire::Packet& packet, bool acknowledge) {
  const Psn psn = packet.headers.psn;
  ++qp_.environment.counters.duplicate_request;
  qp_.environment.drop(packet, {Drop::duplicate, psn.value(), Psn(expected_).value()});
  if (!acknowledge) return;
  const std::uint32_t later = Psn(expected_) - psn - 1;
  uncompared_ = std::exchange(ack_due_, true) ? std::min(uncompared_, later) : later;
}

bool Responder::repeat_forgotten_read(const wire::Packet& packet) {
  const wire::Headers& headers = packet.headers;
  const Sequence first = unwrap(headers.psn, expected_);
  const Sequence end = first + qp_.packets_for(headers.length);
  if (end > expected_ || replies_.find(first) != nullptr) return false;
  ++qp_.environment.counters.duplicate_request;
  Verdict verdict = Verdict::done;
  placer_.reach(packet, {headers.address, headers.rkey}, headers.length, Access::remote_read, verdict);
  if (verdict == Verdict::done)
    repeat_part({.msn = msn_, .first_unsent = end, .domain = qp_.domain}, headers, {first, end});
  return true;
}

}  // namespace uroce::transport
