#include "bench_result.hpp"

namespace uroce::traffic {
namespace {

bool target_must_count(const BenchPlan& plan) { return !plan.is_reliable() && !plan.is_ping_pong(); }

bool target_can_count(const BenchResult& result) {
  if (!result.server) return false;
  return BenchLayout(result.plan).receives != 0 ||
         (result.server->counts_writes && (result.client.counts_writes || !result.plan.bidirectional));
}

std::uint64_t delivered(const BenchResult& result, const Tally& sender, const Tally& target) {
  return target_must_count(result.plan) && target_can_count(result) ? std::min(sender.completed, target.received)
                                                                    : sender.completed;
}

double rate_of(std::uint64_t messages, Duration elapsed) {
  return elapsed > Duration{} ? static_cast<double>(messages) / to_seconds(elapsed) : 0;
}

}  // namespace

Percentiles latency_in(const Histogram& times, const BenchPlan& plan) {
  const auto microseconds = [&](double share) {
    return to_seconds(times.quantile(share)) * 1e6 / (plan.is_ping_pong() ? 2 : 1);
  };
  return {microseconds(0.5), microseconds(0.99), microseconds(0.999)};
}

std::uint64_t BenchResult::messages() const {
  const Tally other = server.value_or(Tally{});
  return delivered(*this, client, other) + delivered(*this, other, client);
}

double BenchResult::messages_per_second() const {
  const Tally other = server.value_or(Tally{});
  return rate_of(delivered(*this, client, other), client.elapsed) +
         rate_of(delivered(*this, other, client), other.elapsed);
}

std::optional<std::uint64_t> BenchResult::lost_messages() const {
  if (!target_must_count(plan)) return client.unanswered;
  if (!target_can_count(*this)) return std::nullopt;
  return client.completed + server.value_or(Tally{}).completed - messages();
}

std::string BenchResult::failure() const {
  const Tally other = server.value_or(Tally{});
  const auto all_lost = [&](const Tally& sender, const Tally& target) {
    return sender.completed > 0 && delivered(*this, sender, target) == 0;
  };
  const std::string way_out = interrupted || plan.is_reliable()
                                  ? "let it run for longer"
                                  : "one lost packet loses its whole message, so lower -s, or use -c rc";
  if (plan.verify && !server) return "nothing was verified: the run ended before the server had confirmed its checks";
  if (plan.verify && messages() == 0) return "nothing was verified: no message arrived; " + way_out;
  if (plan.verify && (all_lost(client, other) || all_lost(other, client)))
    return "one direction was not verified: none of its messages arrived; " + way_out;
  if (plan.latency && messages() == 0) return "nothing was timed: no message was answered; " + way_out;
  return {};
}

}  // namespace uroce::traffic
