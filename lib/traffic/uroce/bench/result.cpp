#include "result.hpp"

namespace uroce::bench {
namespace {

bool target_must_count(const BenchPlan& plan) { return !plan.load().is_reliable() && !plan.is_ping_pong(); }

std::uint64_t delivered(const BenchPlan& plan, const Tally& sender, const Tally& target) {
  return target_must_count(plan) && target.counts_arrivals ? std::min(sender.completed, target.received)
                                                           : sender.completed;
}

/// Adds up `figure(sender, messages that arrived)` over both directions.
auto both_ways(const BenchResult& result, const auto& figure) {
  const Tally server = result.server.value_or(Tally{});
  return figure(result.client, delivered(result.plan, result.client, server)) +
         figure(server, delivered(result.plan, server, result.client));
}

/// Messages that were lost are taken to be of the mean size.
std::uint64_t payload_of(const Tally& sender, std::uint64_t arrived) {
  return arrived == sender.completed ? sender.bytes : sender.bytes / sender.completed * arrived;
}

double rate_of(std::uint64_t amount, const Tally& sender) {
  return sender.elapsed > Duration{} ? static_cast<double>(amount) / to_seconds(sender.elapsed) : 0;
}

}  // namespace

std::uint64_t BenchResult::messages() const {
  return both_ways(*this, [](const Tally&, std::uint64_t arrived) { return arrived; });
}

std::uint64_t BenchResult::bytes() const { return both_ways(*this, payload_of); }

double BenchResult::messages_per_second() const {
  return both_ways(*this, [](const Tally& sender, std::uint64_t arrived) { return rate_of(arrived, sender); });
}

double BenchResult::goodput_bits_per_second() const {
  return 8 * both_ways(*this, [](const Tally& sender, std::uint64_t arrived) {
           return rate_of(payload_of(sender, arrived), sender);
         });
}

std::optional<std::uint64_t> BenchResult::lost_messages() const {
  if (!target_must_count(plan)) return client.unanswered;
  if (!server || !server->counts_arrivals || (plan.load().both_ways && !client.counts_arrivals)) return std::nullopt;
  return client.completed + server->completed - messages();
}

std::string BenchResult::failure() const {
  const Tally other = server.value_or(Tally{});
  const auto all_lost = [&](const Tally& sender, const Tally& target) {
    return sender.completed > 0 && delivered(plan, sender, target) == 0;
  };
  const std::string way_out = interrupted || plan.load().is_reliable()
                                  ? "let it run for longer"
                                  : "one lost packet loses its whole message, so lower -s, or use -c rc";
  if (plan.load().verify && !server && !plan.is_storage())
    return "nothing was verified: the run ended before the server had confirmed its checks";
  if (plan.load().verify && messages() == 0) return "nothing was verified: no message arrived; " + way_out;
  if (plan.load().verify && (all_lost(client, other) || all_lost(other, client)))
    return "one direction was not verified: none of its messages arrived; " + way_out;
  if (plan.latency && messages() == 0) return "nothing was timed: no message was answered; " + way_out;
  return {};
}

}  // namespace uroce::bench
