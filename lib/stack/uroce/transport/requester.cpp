#include "requester.hpp"

namespace uroce::transport {
namespace {

/// A long message asks for an ACK every this many packets, so that the window reopens before it is full.
constexpr std::uint32_t ack_request_interval = 16;

std::uint8_t operation_of(Opcode opcode) {
  switch (opcode) {
    case Opcode::compare_swap:
      return wire::op::compare_swap;
    case Opcode::fetch_add:
      return wire::op::fetch_add;
    case Opcode::atomic_write:
      return wire::op::atomic_write;
    case Opcode::flush:
      return wire::op::flush;
    default:
      return wire::op::read_request;
  }
}

}  // namespace

void Requester::start() {
  unacked_ = first_unsent_ = answer_due_before_ = probe_end_ = queue_.next();
  std::uint64_t bytes = qp_.environment.qp_window_bytes;
  if (budget_ != nullptr && budget_->adapts) bytes = std::min(bytes, budget_->limit);
  if (qp_.type == QpType::mrc) bytes = std::min<std::uint64_t>(bytes, wire::mrc::window_packets / 2 * charge());
  window_ = congestion::CongestionWindow(std::max<std::uint32_t>(2, bytes / charge()));
  credits_limited_ = recovering_ = false;
  replies_due_ = retries_used_ = rnr_retries_used_ = 0;
  timer_ = {};
  if (qp_.attributes.recovery == Recovery::selective)
    selective_ = std::make_unique<Selective>(qp_.environment.early_packets, window_.most());
  if (qp_.type == QpType::mrc) {
    const std::uint32_t label = qp_.attributes.path.flow_label;
    mrc_ = std::make_unique<Mrc>(Mrc{EntropySet(
        wire::udp_source_port(label != 0 ? label : wire::flow_label_for(qp_.number, qp_.attributes.dest_qp)))});
    limit_immediates();
  }
  if (!mrc_ && !qp_.algorithm->uses_acks) return;
  timed_ = std::make_unique<Timed>(Timed{.mean_packet_bytes = static_cast<double>(qp_.mtu())});
  follow_rate_control();
}

void Requester::stop() {
  unacked_ = first_unsent_ = queue_.next();
  psn_moves_left_ = 0;
  rnr_until_ = never;
  timer_.stop();
  selective_.reset();
  timed_.reset();
  mrc_.reset();
  arrived_early_ = 0;
  looks_for_losses_ = false;
  settle_budget();
}

void Requester::use_budget(congestion::FlightBudget* budget) {
  if (budget_ != nullptr) budget_->used -= charged_;
  budget_ = budget;
  if (budget_ != nullptr) budget_->used += charged_;
}

void Requester::settle_budget() {
  const std::uint64_t due = std::uint64_t{in_flight()} * charge();
  if (budget_ != nullptr) budget_->used += due - charged_;
  charged_ = due;
}

Sequence Requester::piece_end(const SendEntry& entry, Sequence sequence) const {
  const std::uint32_t piece = window_.most() / 2;
  if (entry.packets <= piece) return entry.end();
  return std::min(entry.end(), piece_start(entry, sequence) + piece);
}

Sequence Requester::piece_start(const SendEntry& entry, Sequence sequence) const {
  return sequence - (sequence - entry.first) % (window_.most() / 2);
}

bool Requester::lacks_credit(const SendEntry& entry) const {
  return credits_limited_ && queue_.next() == entry.first && entry.uses_receive() &&
         static_cast<std::int32_t>(entry.receives_before - credit_limit_) >= 0;
}

Demand Requester::demand() const {
  if (!queue_.has_current() || rnr_until_ != never) return Demand::none;
  const SendEntry& entry = queue_.current();
  const Sequence next = queue_.next();
  // Binds and invalidations wait for all earlier requests, so that no retransmission uses a key that they changed.
  if (entry.status != Status::success || entry.is_local())
    return queue_.current_is_oldest() ? Demand::ready : Demand::none;
  if (probe_end_ > unacked_ || (entry.fenced() && next == entry.first && replies_due_ != 0)) return Demand::none;
  if (entry.needs_reply()) {
    // A piece may be longer than a window that has shrunk, and is then asked for alone.
    if (replies_due_ >= qp_.attributes.max_rd_atomic ||
        (next != unacked_ && piece_end(entry, next) - unacked_ > window_.packets() + arrived_early_))
      return Demand::none;
  } else if ((in_flight() >= window_.packets() && (!mrc_ || answer_due_before_ >= next)) ||
             (in_flight() != 0 && lacks_credit(entry))) {
    // MRC's window may shrink behind packets that asked for no SACK, and then one more must follow that does.
    return Demand::none;
  }
  // Packets that asked for no ACK would hold their share of the budget for ever, so one more may follow them.
  const bool all_will_be_answered = answer_due_before_ >= next || in_flight() == 0;
  return all_will_be_answered && budget_spent(0) ? Demand::budget : Demand::ready;
}

std::uint32_t Requester::unhindered_packets() const {
  if (qp_.failed || qp_.pacer.limited() || queue_.next() != first_unsent_ || rnr_until_ != never ||
      probe_end_ > unacked_ || timed_)
    return 0;
  std::int64_t most = window_.packets();
  if (budget_ != nullptr)
    most = std::min(most,
                    static_cast<std::int64_t>(budget_->limit + charged_ - budget_->used) >> std::countr_zero(charge()));
  // One fewer, because the packet that fills the window or the budget must ask for an ACK.
  return std::max<std::int64_t>(0, most - in_flight() - 1);
}

std::size_t Requester::send_run(FrameBurst& burst, std::size_t most, Sequence& answered_end) {
  const SendEntry& entry = queue_.current();
  const Sequence next = queue_.next();
  if (!qp_.environment.uses_fast_path) return 0;
  if (next != entry.first) {
    const Sequence asks_at = answered_end + ack_request_interval - 1;
    return next < asks_at ? queue_.send_middle_run(burst, std::min<std::size_t>(most, asks_at - next)) : 0;
  }
  if (credits_limited_ && entry.uses_receive())
    most = std::min<std::size_t>(most, credit_limit_ - entry.receives_before);
  const std::size_t sent = queue_.send_run(burst, most);
  if (sent != 0) answered_end = queue_.next();
  return sent;
}

void Requester::send_unhindered(FrameBurst& burst, std::size_t count, Time now) {
  const Sequence first = queue_.next();
  Sequence answered_end = std::max(answer_due_before_, unacked_);
  while (count > 0 && queue_.has_current()) {
    const SendEntry& entry = queue_.current();
    if (!entry.carries_data() || entry.status != Status::success || entry.fenced() || lacks_credit(entry)) break;
    if (const std::size_t sent = send_run(burst, count, answered_end); sent != 0) {
      count -= sent;
      continue;
    }
    const Sequence end = queue_.next() + 1;
    const bool ack_request = end == entry.end() || end - answered_end >= ack_request_interval;
    if (!queue_.send_data_packet(burst, ack_request, now)) break;
    if (ack_request) answered_end = end;
    --count;
  }
  first_unsent_ += queue_.next() - first;
  if (answered_end <= first) return;
  answer_due_before_ = answered_end;
  timer_.time_answer(answered_end, now);
  timer_.on_request(qp_.attributes, now);
}

void Requester::transmit(FrameBurst& burst, std::size_t spare, Time now) {
  if (const std::size_t count = std::min<std::size_t>(burst.room() - spare, unhindered_packets()); count > 0)
    send_unhindered(burst, count, now);
  while (burst.room() > spare && !qp_.failed && qp_.pacer.allows(now) && demand() == Demand::ready) {
    const SendEntry& entry = queue_.current();
    if (entry.status != Status::success || entry.is_local()) [[unlikely]]
      finish_locally();
    else if (entry.carries_data())
      send_data(burst, now);
    else
      send_request_for_reply(burst, now);
  }
  settle_budget();
}

bool Requester::transmit_lone_packet(FrameBurst& burst, Time now) {
  const Sequence next = queue_.next();
  if (queue_.unsent_packets() != 1 || looks_for_losses_ || unhindered_packets() == 0) return false;
  send_unhindered(burst, 1, now);
  settle_budget();
  return queue_.next() != next;
}

void Requester::send_data(FrameBurst& burst, Time now) {
  const SendEntry& entry = queue_.current();
  const Sequence sequence = queue_.next();
  const bool probe = lacks_credit(entry);
  const bool ack_request = sequence + 1 == entry.end() || probe || (timed_ && !mrc_) ||
                           in_flight() + 1 >= window_.packets() || budget_spent(1) ||
                           sequence + 1 - std::max(answer_due_before_, unacked_) >= ack_request_interval;
  // Copy a retransmission: the ACK of the original may complete the request, and free its memory, while this packet is
  // still in the NIC's ring.
  if (sequence < first_unsent_) [[unlikely]]
    burst.disable_zero_copy();
  if (!send_packet(burst, ack_request, now)) return;
  if (probe) probe_end_ = sequence + 1;
  on_sent(sequence, ack_request, now);
}

void Requester::send_request_for_reply(FrameBurst& burst, Time now) {
  const Sequence sequence = queue_.next();
  build_request_for_reply(burst, piece_end(queue_.current(), sequence) - sequence, now);
  ++replies_due_;
  on_sent(sequence, true, now);
}

void Requester::build_request_for_reply(FrameBurst& burst, std::uint32_t packets, Time now) {
  const SendEntry& entry = queue_.current();
  const Sequence sequence = queue_.next();
  const std::uint32_t offset = (sequence - entry.first) * qp_.mtu();
  const std::uint64_t piece_bytes = std::min<std::uint64_t>(entry.length - offset, std::uint64_t{packets} * qp_.mtu());
  const AtomicOperands atomic = entry.opcode != Opcode::read ? queue_.current_operands() : AtomicOperands{};
  const wire::Headers headers{
      .opcode = qp_.opcode(operation_of(entry.opcode)),
      .ack_request = true,
      .dest_qp = qp_.attributes.dest_qp,
      .psn = Psn(sequence),
      .address = entry.address + offset,
      .rkey = entry.rkey,
      .length = entry.opcode == Opcode::read ? static_cast<std::uint32_t>(piece_bytes) : entry.length,
      .operand = atomic.operand,
      .compare = entry.opcode == Opcode::compare_swap ? atomic.compare : 0,
      .source_qp = queue_.current_remote_srq(),
      .flush = static_cast<std::uint8_t>(entry.immediate)};
  const std::uint32_t payload_bytes = entry.opcode == Opcode::atomic_write ? sizeof atomic.operand : 0;
  std::uint8_t* payload = qp_.builder.begin(burst.next(), headers, payload_bytes);
  store(payload, atomic.operand);
  qp_.send_paced(qp_.builder, burst, payload + payload_bytes, now);
  queue_.advance(packets);
}

void Requester::on_sent(Sequence from, bool wants_answer, Time now) {
  if (from < first_unsent_) [[unlikely]] {
    qp_.count_retransmission();
    if (selective_ && !mrc_) selective_->board.on_resent({from, queue_.next()}, first_unsent_);
  }
  first_unsent_ = std::max(first_unsent_, queue_.next());
  if (!wants_answer) return;
  answer_due_before_ = queue_.next();
  timer_.time_answer(answer_due_before_, now);
  timer_.on_request(qp_.attributes, now);
}

void Requester::finish_locally() {
  const Status posted = queue_.current().status;
  const Status status = posted != Status::success ? posted : queue_.run_local_operation();
  if (status == Status::success)
    queue_.complete_oldest(status);
  else
    fail(status);
}

void Requester::fail(Status status) {
  queue_.complete_oldest(status);
  qp_.failed = true;
}

}  // namespace uroce::transport
