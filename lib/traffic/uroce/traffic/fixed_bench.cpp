#include "fixed_bench.hpp"

#include <stdexcept>

namespace uroce::traffic {
namespace {

BenchPlan one_sided(const BenchPlan& plan) {
  plan.validate();
  if (plan.verify || plan.bidirectional || plan.srq || plan.is_ping_pong())
    throw std::invalid_argument(
        "a fixed QP only answers, so leave out --verify, -b, --srq and --latency; -t 1 times round trips, and `uroce "
        "put` and `uroce get` check data");
  return plan;
}

}  // namespace

FixedBench::FixedBench(Device& device, const BenchPlan& plan, const BenchTarget& target, const FixedTarget& fixed)
    : fixed_(fixed), provider_(device, fixed.local_qp), space_(provider_, one_sided(plan), Role::client) {
  space_.peer_target = fixed.memory;
  ConnectOptions options{.path = target.path, .path_mtu = target.path_mtu, .fixed = fixed.peer};
  for (const auto& endpoint : space_.endpoints) {
    endpoint->connect(target.peer, target.port, options);
    ++options.fixed->qp;
  }
}

bool FixedBench::all_connected() const {
  return std::ranges::all_of(space_.endpoints, [](const auto& endpoint) {
    if (endpoint->state() == ConnectionState::closed) throw std::runtime_error(endpoint->error());
    return endpoint->state() == ConnectionState::established;
  });
}

Time FixedBench::step(Time now) {
  const std::span<const Completion> taken = std::span(completions_).first(space_.domain->poll(completions_));
  for (const Completion& completion : taken)
    if (!completion.ok()) throw std::runtime_error(std::string(describe(completion.status)));
  if (stream_) {
    if (interrupted_) stream_->stop();
    const Time due = stream_->step(taken, now);
    return taken.size() == completions_.size() ? now : due;
  }

  if (interrupted_) throw std::runtime_error("interrupted before the run started");
  if (!unanswered_openings_) {
    if (!all_connected()) return never;
    const SendRequest opening = fixed_.opening(space_.plan.seed);
    unanswered_openings_ = space_.plan.is_reliable() ? space_.endpoints.size() : 0;
    for (std::size_t qp = 0; qp < *unanswered_openings_; ++qp) space_.endpoints[qp]->post({&opening, 1});
  }
  *unanswered_openings_ -= taken.size();
  if (*unanswered_openings_ != 0) return taken.empty() ? never : now;
  stream_.emplace(space_, now);
  return now;
}

BenchResult FixedBench::result() const {
  if (!stream_) return {.plan = space_.plan};
  const Stream& stream = *stream_;
  const auto microseconds = [&](double share) { return to_seconds(stream.times.quantile(share)) * 1e6; };
  return {.plan = space_.plan,
          .path_mtu = space_.endpoints.front()->path_mtu(),
          .client = stream.tally,
          .latency = {microseconds(0.5), microseconds(0.99), microseconds(0.999)},
          .interrupted = interrupted_,
          .counters = provider_.counters()};
}

}  // namespace uroce::traffic
