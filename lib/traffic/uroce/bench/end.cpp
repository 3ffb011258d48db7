#include "end.hpp"

#include <fmt/format.h>

#include <stdexcept>
#include <utility>

namespace uroce::bench {

BenchMessage BenchEnd::introduction(BenchMessage::Kind kind) {
  BenchMessage message{.kind = kind, .port = run.port()};
  if (load().is_reliable()) return message;
  message.memory = run.channels().front().own_memory;
  for (const flows::Channel& channel : run.channels()) message.qps.push_back(channel.endpoint->number());
  return message;
}

void BenchEnd::meet(const BenchMessage& introduction, const ControlLine& line) {
  plan.port = introduction.port;
  if (load().is_reliable()) return;
  if (introduction.qps.size() != load().qps)
    throw std::runtime_error(
        fmt::format("the peer named {} QPs, where the plan has {}", introduction.qps.size(), load().qps));
  for (flows::Channel& channel : run.channels()) {
    channel.peer_memory = introduction.memory;
    channel.endpoint->follow(line.endpoint(),
                             check_range("the peer's QP", introduction.qps[channel.lane], 2, 0xFFFFFE));
  }
}

Time BenchEnd::step(ControlLine& line, Time now) {
  const Time due = run.step(now);
  if (load().has_rounds() && !round_announced_ && run.awaits_round()) {
    line.send({.kind = BenchMessage::Kind::round_sent});
    round_announced_ = true;
  }
  return due;
}

bool BenchEnd::on_round_message(const BenchMessage& message, ControlLine& line, Time now) {
  if (message.kind == BenchMessage::Kind::round_sent && line.backlog() < 4) {
    run.drain(now);
    line.send({.kind = BenchMessage::Kind::round_checked});
    return true;
  }
  if (message.kind != BenchMessage::Kind::round_checked || !std::exchange(round_announced_, false)) return false;
  run.next_round();
  return true;
}

void BenchEnd::settle(const Tally& peer, Time now) {
  run.drain(now);
  if (!load().verify || !load().is_reliable() || load().uses(flows::Operation::read)) return;
  if (const Tally own = tally(); own.counts_arrivals && own.received != peer.completed)
    throw std::runtime_error(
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
