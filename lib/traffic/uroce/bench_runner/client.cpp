#include "client.hpp"

#include <fmt/format.h>

#include <stdexcept>

#include <uroce/base/text.hpp>

namespace uroce::bench {
namespace {

using Stage = flows::HostRun::Stage;

BenchPlan validated(BenchPlan plan) {
  plan.validate();
  return plan;
}

}  // namespace

BenchClient::BenchClient(provider::Provider& provider, const BenchPlan& plan, const IpAddress& peer, std::uint16_t port)
    : result_{.plan = validated(plan)},
      control_(plan.flow.has_planned_peer() ? std::make_unique<ControlQp>(provider) : nullptr),
      end_(provider, plan, Role::client, peer) {
  if (!control_) return;
  const ConnectOptions& flow = plan.flow.connection;
  control_->endpoint().connect(peer, port,
                               {.path = flow.path,
                                .path_mtu = flow.path_mtu,
                                .timeout = std::max(plan.usual_timeout(), flow.timeout),
                                .recovery = flow.recovery});
}

Time BenchClient::step(Time now) {
  if (!running() || interrupted_ || control_checks_.allows(now)) return step_with_control(now);
  const Time due = end_.run.step(now);
  return std::min(due, control_checks_.due());
}

Time BenchClient::step_with_control(Time now) {
  if (done()) return never;
  while (const std::optional<BenchMessage> message = control_ ? control_->poll(now) : std::nullopt) {
    on_message(*message, *control_, now);
    if (done()) return never;
  }
  Time due = control_ ? end_.step(*control_, now) : end_.run.step_alone(now);
  if (const Phase before = phase_; before != Phase::running || interrupted_ || end_.has_reached(Stage::finished)) {
    advance(now);
    if (phase_ != before) due = now;
  }
  return std::min({due, control_ ? control_->deadline() : never, deadline_, abandon_at_});
}

void BenchClient::advance(Time now) {
  if (interrupted_ && phase_ < Phase::running) throw std::runtime_error("interrupted before the run started");
  if (phase_ == Phase::opening && control_) {
    const Duration timeout = result_.plan.flow.connect_timeout();
    deadline_ = std::min(deadline_, now + timeout);
    if (now >= deadline_) flows::throw_unanswered(end_.plan.hosts.back().address, timeout);
  }
  if (now >= deadline_)
    throw std::runtime_error("the peer is connected but does not go on; check that it is `uroce bench serve`");
  if (interrupted_ && abandon_at_ == never) {
    end_.run.stop();
    abandon_at_ = now + std::chrono::seconds(2);
  }

  if (now >= abandon_at_) {
    enter(Phase::done, now);
  } else if (!control_) {
    if (end_.has_reached(running() ? Stage::finished : Stage::running))
      enter(running() ? Phase::done : Phase::running, now);
  } else if (phase_ == Phase::opening && control_->endpoint().state() == ConnectionState::established) {
    send_plan(*control_);
    enter(Phase::planning, now);
  } else if (phase_ == Phase::connecting && end_.has_reached(Stage::ready)) {
    control_->send({.kind = BenchMessage::Kind::start});
    enter(Phase::starting, now);
  } else if (running() && end_.has_reached(Stage::finished)) {
    control_->send({.kind = BenchMessage::Kind::finish, .tally = end_.tally(), .interrupted = interrupted_});
    enter(Phase::finishing, now);
  }
}

void BenchClient::send_plan(ControlQp& control) {
  result_.path_mtu = end_.plan.groups.front().connection.path_mtu = control.endpoint().path_mtu();
  result_.recovery = control.endpoint().recovery();
  if (const flows::Load& load = result_.plan.load();
      load.transport == QpType::ud && load.sizes.largest() > result_.path_mtu)
    throw std::invalid_argument(
        fmt::format("a UD message is one packet, and the path MTU is {}; give a smaller size (-s)", result_.path_mtu));
  BenchMessage message = end_.setup_message(BenchMessage::Kind::plan);
  message.plan = result_.plan;
  control.send(message);
}

void BenchClient::on_message(const BenchMessage& message, ControlQp& control, Time now) {
  using Kind = BenchMessage::Kind;
  if (message.kind == Kind::failure) throw ServerFailure("the server says: " + printable(message.text));
  if (message.kind == Kind::ready && phase_ == Phase::planning) {
    end_.take_peer_setup(message, control);
    end_.run.connect();
    enter(Phase::connecting, now);
  } else if (message.kind == Kind::start && phase_ == Phase::starting) {
    end_.run.start(now);
    enter(Phase::running, now);
  } else if (message.kind == Kind::finish && phase_ == Phase::finishing) {
    end_.check_arrivals(message.tally, now);
    result_.server = message.tally;
    enter(Phase::done, now);
  } else if (!has_started() || !end_.on_round_message(message, control, now)) {
    throw std::runtime_error("the peer is not `uroce bench serve`: its messages are out of order");
  }
}

void BenchClient::enter(Phase phase, Time now) {
  phase_ = phase;
  if (running()) result_.started = now;
  // A server that also sends may have much of its count left.
  const bool is_open_ended = running() || (phase == Phase::finishing && result_.plan.load().both_ways);
  deadline_ = is_open_ended ? never : now + result_.plan.setup_timeout();
}

BenchResult BenchClient::result() const {
  flows::FlowTally flow = std::move(end_.run.result().flows.front());
  BenchResult result = result_;
  if (!control_) {
    result.path_mtu = flow.path_mtu;
    result.recovery = flow.recovery;
  }
  result.client = end_.tally_of(flow);
  result.times = std::move(flow.latencies);
  result.interrupted = interrupted_;
  return result;
}

}  // namespace uroce::bench
