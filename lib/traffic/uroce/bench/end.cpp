#include "end.hpp"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace uroce::bench {

BenchMessage BenchEnd::setup_message(BenchMessage::Kind kind) {
  BenchMessage message{.kind = kind, .port = run.port()};
  if (load().is_reliable()) return message;
  message.memory = run.qps().front().own_memory;
  for (const flows::FlowQp& qp : run.qps()) message.qps.push_back(qp.endpoint->number());
  return message;
}

void BenchEnd::take_peer_setup(const BenchMessage& setup, const ControlQp& control) {
  plan.port = setup.port;
  if (load().is_reliable()) return;
  if (setup.qps.size() != load().qps)
    throw std::runtime_error(fmt::format("the peer named {} QPs, where the plan has {}", setup.qps.size(), load().qps));
  for (flows::FlowQp& qp : run.qps()) {
    qp.peer_memory = setup.memory;
    qp.endpoint->follow(control.endpoint(), check_range("the peer's QP", setup.qps[qp.index_in_flow], 2, 0xFFFFFE));
  }
}

Time BenchEnd::step(ControlQp& control, Time now) {
  const Time due = run.step(now);
  if (load().has_rounds() && !round_announced_ && run.awaits_round()) {
    control.send({.kind = BenchMessage::Kind::round_sent});
    round_announced_ = true;
  }
  return due;
}

bool BenchEnd::on_round_message(const BenchMessage& message, ControlQp& control, Time now) {
  if (message.kind == BenchMessage::Kind::round_sent && control.backlog() < 4) {
    run.drain(now);
    control.send({.kind = BenchMessage::Kind::round_checked});
    return true;
  }
  if (message.kind != BenchMessage::Kind::round_checked || !std::exchange(round_announced_, false)) return false;
  run.next_round();
  return true;
}

void BenchEnd::check_arrivals(const Tally& peer, Time now) {
  run.drain(now);
  if (!load().verify || !load().is_reliable() || load().uses(flows::Operation::read)) return;
  if (const Tally own = tally(); own.counts_arrivals && own.received != peer.completed)
    throw flows::WrongData(
        fmt::format("wrong count: {} messages completed, but {} took effect", peer.completed, own.received));
}

Tally BenchEnd::tally_of(const flows::FlowTally& flow) const {
  return {.completed = flow.messages,
          .bytes = flow.bytes,
          .elapsed = flow.measured,
          .received = flow.received.value_or(0),
          .counts_arrivals = flow.received.has_value(),
          .unanswered = load().ping_pong ? flow.unfinished : 0};
}

}  // namespace uroce::bench
