#include "bench_client.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::traffic {
namespace {

/// More would overrun the peer's backlog, and wait for the connection manager's retries.
constexpr std::uint32_t connections_at_once = 64;

BenchPlan validated(const BenchPlan& plan) {
  plan.validate();
  return plan;
}

}  // namespace

Duration setup_patience(const BenchPlan& plan) {
  return std::chrono::seconds(20) + 16 * wire::timeout_of(BenchLayout(plan).timeout) +
         std::chrono::milliseconds(50) * plan.qps;
}

BenchClient::BenchClient(provider::Provider& provider, const BenchPlan& plan, const BenchTarget& target)
    : provider_(provider),
      plan_(validated(plan)),
      target_(target),
      options_{.path = target.path,
               .path_mtu = target.path_mtu,
               .timeout = BenchLayout(plan).timeout,
               .recovery = target.recovery},
      line_(provider),
      workload_(provider, plan, Role::client, line_) {
  line_.endpoint().connect(target.peer, target.port, options_);
}

Time BenchClient::step(Time now) {
  if (done()) return never;
  while (const std::optional<BenchMessage> message = line_.poll(now)) {
    on_message(*message, now);
    if (done()) return never;
  }
  Time due = phase_ >= Phase::running ? workload_.step(now) : never;
  if (const Phase before = phase_; before != Phase::running || interrupted_ || workload_.finished()) {
    advance(now);
    if (phase_ != before) due = now;
  }
  return std::min({due, line_.deadline(), deadline_, abandon_at_});
}

void BenchClient::advance(Time now) {
  if (interrupted_ && phase_ < Phase::running) throw std::runtime_error("interrupted before the run started");
  if (now >= deadline_)
    throw std::runtime_error("the peer is connected but does not go on; check that it is `uroce bench serve`");
  if (interrupted_ && abandon_at_ == never) {
    workload_.stop();
    abandon_at_ = now + std::chrono::seconds(2);
  }

  if (now >= abandon_at_) {
    enter(Phase::done, now);
  } else if (phase_ == Phase::dialling && line_.endpoint().state() == ConnectionState::established) {
    options_.path_mtu = path_mtu_ = line_.endpoint().path_mtu();
    recovery_ = line_.endpoint().recovery();
    if (plan_.transport == QpType::ud && plan_.size > path_mtu_)
      throw std::invalid_argument(
          fmt::format("a UD message is one packet, and the path MTU is {}; give a smaller size (-s)", path_mtu_));
    line_.send(workload_.introduction(BenchMessage::Kind::plan));
    enter(Phase::planning, now);
  } else if (phase_ == Phase::connecting) {
    const std::uint32_t connected = workload_.count_connected();
    for (; plan_.is_reliable() && dialled_ < std::min(plan_.qps, connected + connections_at_once); ++dialled_) {
      std::array<std::uint8_t, 4> index{};
      store_be32(index.data(), dialled_);
      options_.private_data = Bytes(index);
      workload_.space().endpoints[dialled_]->connect(target_.peer, target_.port, options_);
    }
    if (connected < plan_.qps) return;
    line_.send({.kind = BenchMessage::Kind::start});
    enter(Phase::starting, now);
  } else if (phase_ == Phase::running && workload_.finished()) {
    line_.send({.kind = BenchMessage::Kind::finish, .tally = workload_.tally(), .interrupted = interrupted_});
    enter(Phase::finishing, now);
  }
}

void BenchClient::on_message(const BenchMessage& message, Time now) {
  using Kind = BenchMessage::Kind;
  if (message.kind == Kind::failure) throw std::runtime_error("the server says: " + printable(message.text));
  if (message.kind == Kind::ready && phase_ == Phase::planning) {
    workload_.meet(message);
    target_.port = message.port;
    enter(Phase::connecting, now);
  } else if (message.kind == Kind::start && phase_ == Phase::starting) {
    counters_at_start_ = provider_.counters();
    workload_.start(now);
    enter(Phase::running, now);
  } else if (message.kind == Kind::finish && phase_ == Phase::finishing) {
    workload_.settle(message.tally, now);
    server_tally_ = message.tally;
    enter(Phase::done, now);
  } else if (!workload_.on_round_message(message, now)) {
    throw std::runtime_error("the peer is not `uroce bench serve`: its messages are out of order");
  }
}

void BenchClient::enter(Phase phase, Time now) {
  phase_ = phase;
  // A server that also sends may have much of its count left.
  const bool is_open_ended = phase == Phase::running || (phase == Phase::finishing && plan_.bidirectional);
  deadline_ = is_open_ended ? never : now + setup_patience(plan_);
}

BenchResult BenchClient::result() const {
  std::optional<Counters> counters = provider_.counters();
  if (counters && counters_at_start_) *counters -= *counters_at_start_;
  return {.plan = plan_,
          .path_mtu = path_mtu_,
          .client = workload_.tally(),
          .server = server_tally_,
          .latency = latency_in(times(), plan_),
          .interrupted = interrupted_,
          .counters = counters,
          .recovery = recovery_};
}

}  // namespace uroce::traffic
