#include "workload.hpp"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

#include <uroce/traffic/ping_pong.hpp>
#include <uroce/traffic/stream.hpp>

namespace uroce::traffic {

Workload::Workload(provider::Provider& provider, const BenchPlan& plan, Role role, ControlLine& line)
    : line_(line), space_(provider, plan, role) {
  if (space_.is_target && !plan.is_ping_pong()) sink_.emplace(space_);
}

BenchMessage Workload::introduction(BenchMessage::Kind kind) const {
  BenchMessage message{.kind = kind, .plan = space_.plan};
  if (space_.is_target) message.memory = space_.own_target();
  if (!space_.plan.is_reliable())
    for (const auto& endpoint : space_.endpoints) message.qps.push_back(endpoint->number());
  return message;
}

void Workload::meet(const BenchMessage& introduction) {
  const BenchPlan& plan = space_.plan;
  space_.peer_target = introduction.memory;
  if (plan.is_reliable()) return;
  if (introduction.qps.size() != plan.qps)
    throw std::runtime_error(
        fmt::format("the peer named {} QPs, where the plan has {}", introduction.qps.size(), plan.qps));
  for (std::uint32_t qp = 0; qp < plan.qps; ++qp)
    space_.endpoints[qp]->follow(line_.endpoint(), check_range("the peer's QP", introduction.qps[qp], 2, 0xFFFFFE));
}

std::uint32_t Workload::count_connected() {
  for (; connected_ < space_.endpoints.size(); ++connected_) {
    const provider::Endpoint& endpoint = *space_.endpoints[connected_];
    if (endpoint.state() == ConnectionState::connecting) break;
    if (endpoint.state() != ConnectionState::established)
      throw std::runtime_error(endpoint.error().empty() ? explain_failure(Status::flushed) : endpoint.error());
  }
  return connected_;
}

void Workload::start(Time now) {
  if (space_.plan.is_ping_pong())
    driver_ = std::make_unique<PingPong>(space_, now);
  else if (space_.initiates)
    driver_ = std::make_unique<Stream>(space_, now);
}

Time Workload::step(Time now) {
  Time due = never;
  if (take_completions(now, due)) due = now;
  if (!driver_) return due;
  if (space_.layout.rounds && !round_announced_ && driver_->awaits_round()) {
    line_.send({.kind = BenchMessage::Kind::round_sent});
    round_announced_ = true;
  }
  return std::min(due, now >= next_check_ ? check_progress(now) : next_check_);
}

bool Workload::take_completions(Time now, Time& due) {
  const std::span<const Completion> taken = std::span(completions_).first(space_.domain->poll(completions_));
  // The flushes that follow an error would hide its cause.
  Status failure = Status::success;
  for (const Completion& completion : taken)
    if (!completion.ok() && (failure == Status::success || failure == Status::flushed)) failure = completion.status;
  if (failure != Status::success) throw std::runtime_error(explain_failure(failure));

  if (sink_) sink_->step(taken);
  if (driver_) due = driver_->step(taken, now);
  return taken.size() == completions_.size();
}

void Workload::drain(Time now) {
  // Bounded, because a real device may deliver as fast as this takes.
  Time due = never;
  const std::uint64_t most = std::uint64_t{space_.layout.receives + space_.layout.send_depth} * space_.plan.qps;
  for (std::uint64_t taken = 0; taken <= most && take_completions(now, due);) taken += completions_.size();
}

/// A peer whose NIC answers while its program is stuck would otherwise hold this end for ever.
Time Workload::check_progress(Time now) {
  const std::uint64_t completed = driver_->tally.completed + driver_->tally.unanswered;
  const std::uint64_t outstanding = driver_->bytes_outstanding();
  if (std::exchange(was_waiting_, outstanding > 0) && completed == completed_at_check_)
    throw std::runtime_error("the peer answers, but takes no messages; check that its program is running");
  completed_at_check_ = completed;
  return next_check_ = now + std::chrono::seconds(20) + std::chrono::microseconds(outstanding);
}

bool Workload::on_round_message(const BenchMessage& message, Time now) {
  if (message.kind == BenchMessage::Kind::round_sent && line_.backlog() < 4) {
    drain(now);
    line_.send({.kind = BenchMessage::Kind::round_checked});
    return true;
  }
  if (message.kind != BenchMessage::Kind::round_checked || !std::exchange(round_announced_, false)) return false;
  driver_->next_round();
  return true;
}

void Workload::stop() {
  if (driver_) driver_->stop();
}

void Workload::settle(const Tally& peer, Time now) {
  drain(now);
  if (sink_) sink_->check_total(peer.completed);
}

Tally Workload::tally() const {
  Tally tally = driver_ ? driver_->tally : Tally{};
  if (!sink_) return tally;
  tally.received = sink_->received();
  if (space_.plan.transport != QpType::uc || space_.layout.receives != 0) return tally;
  for (const auto& endpoint : space_.endpoints) {
    const std::optional<std::uint64_t> arrived = endpoint->arrived_uc_messages();
    tally.received += arrived.value_or(0);
    tally.counts_writes = arrived.has_value();
  }
  return tally;
}

}  // namespace uroce::traffic
