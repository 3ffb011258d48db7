#include "ping_pong.hpp"

#include <utility>

namespace uroce::flows {
namespace {

constexpr std::uint32_t ping_send_depth = 64;
constexpr std::uint32_t signal_interval = 16;
constexpr std::uint32_t max_inline_ping_bytes = 64;
/// An unreliable ping is lost after this long, and a microsecond for each byte.
constexpr Duration ping_timeout = std::chrono::milliseconds(100);

std::uint32_t ping_receives(const Load& load) { return load.sizes.largest() <= 65536 ? 8 : 2; }

}  // namespace

Needs PingPong::needs(const Load& load) {
  const std::uint32_t size = load.sizes.largest();
  const std::uint32_t receives = ping_receives(load);
  return {.capacity = {.send_depth = ping_send_depth,
                       .receive_depth = load.srq ? 1 : receives,
                       .inline_bytes = size <= max_inline_ping_bytes ? size : 0},
          .bytes = slot_bytes_for(std::uint64_t{size} + datagram_header_bytes) *
                   (load.uses(Operation::send) ? receives + 1 : 2),
          .shared_receives = load.srq ? receives : 0};
}

PingPong::PingPong(HostResources& shared, std::uint32_t flow, bool is_source)
    : FlowEndpoint(shared),
      load_(shared.plan.group_of(flow).load),
      start_(shared.plan.group_of(flow).start),
      size_(load_.sizes.largest()),
      header_bytes_(load_.transport == QpType::ud ? datagram_header_bytes : 0),
      end_(add_end(flow, is_source, needs(load_))),
      qp_(*end_.qps.front()),
      memory_(shared.allocate(needs(load_).bytes)),
      request_{.id = qp_.send_id(0), .opcode = load_.immediate ? Opcode::send_with_immediate : Opcode::send} {
  const bool writes = load_.uses(Operation::write);
  if (writes) request_.opcode = load_.immediate ? Opcode::write_with_immediate : Opcode::write;
  qp_.own_memory = memory_.remote();
  if (writes && !load_.immediate) {
    last_byte_.place = &memory_.data[size_ - 1];
    return;
  }
  for (std::uint32_t slot = 0; slot < ping_receives(load_); ++slot) expect(writes ? 0 : slot + 1);
}

void PingPong::on_completion(FlowQp& /*qp*/, const Completion& completion, Time now) {
  if (!FlowQp::is_receive(completion)) {
    completed_ += signal_interval;
    return;
  }
  on_arrival(slot_at(used_slots_.emplace_back(FlowQp::value_in(completion))).from(header_bytes_), now);
}

Time PingPong::advance(Time now) {
  if (last_byte_.place != nullptr && last_byte_.has_changed()) {
    last_byte_.seen = last_byte_.read();
    on_arrival(memory_, now);
  }
  const Duration timeout = ping_timeout + std::chrono::microseconds(size_);
  if (awaited_ && !load_.is_reliable() && now >= sent_at_ + timeout) {
    awaited_ = false;
    ++end_.tally.unfinished;
  }
  stopped_ = stopped_ || now >= load_.end || (load_.count != 0 && pings_ == load_.count);
  if (posted_ - completed_ < ping_send_depth) {
    if (qp_.is_source && !awaited_ && !stopped_ && now >= start_) ping(now);
    if (echo_.data != nullptr) send(std::exchange(echo_, {}));
  }
  for (const std::uint32_t slot : used_slots_) expect(slot);
  used_slots_.clear();
  if (now < start_) return start_;
  return awaited_ && !load_.is_reliable() ? sent_at_ + timeout : never;
}

void PingPong::on_arrival(MemoryArea message, Time now) {
  if (!qp_.is_source) {
    echo_ = message;
    return;
  }
  const bool is_stale = !awaited_ || (size_ != 0 && message.data[size_ - 1] != mark());
  if (is_stale && (!load_.is_reliable() || !load_.verify)) return;
  if (is_stale) throw WrongData("wrong data on QP 0, message " + std::to_string(pings_) + ", in its last byte");
  if (load_.verify && size_ != 0) check_data(message.first(size_ - 1), {resources.plan.seed, 0, pings_}, 0, pings_);
  awaited_ = false;
  last_completion = answered_at_ = now;
  count(end_, 1, size_, sent_at_, now);
}

void PingPong::ping(Time now) {
  const MemoryArea message = slot_at(request_.opcode >= Opcode::write ? 1 : 0);
  ++pings_;
  if (load_.verify) Pattern(resources.plan.seed, 0, pings_).fill(message.first(size_));
  if (size_ != 0) message.data[size_ - 1] = mark();
  send(message);
  awaited_ = true;
  sent_at_ = now;
}

void PingPong::send(MemoryArea message) {
  if (posted_ == 0) {
    request_.remote = qp_.peer_memory;
    request_.target = qp_.endpoint->target();
  }
  request_.signaled = ++posted_ % signal_interval == 0;
  if (size_ <= max_inline_ping_bytes)
    request_.inline_data = message.first(size_);
  else
    request_.local = message.local(size_);
  qp_.post(request_);
}

void PingPong::complete_report(HostResult& result, Time /*now*/) const {
  result.flows.back().measured = measured_between(start_, answered_at_);
}

}  // namespace uroce::flows
