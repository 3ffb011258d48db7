#pragma once

#include <optional>
#include <span>
#include <string>

#include <uroce/bench/plan.hpp>
#include <uroce/bench/tally.hpp>
#include <uroce/flows/histogram.hpp>
#include <uroce/transport/counters.hpp>

namespace uroce::bench {

struct BenchResult {
  BenchPlan plan{};
  std::uint32_t path_mtu = 0;
  /// On the client's clock.
  Time started{};
  Tally client{};
  /// Missing if the run was abandoned, or the peer is a fixed QP.
  std::optional<Tally> server{};
  /// From posting a message until it completed, or was answered.
  flows::Histogram times{};
  bool interrupted = false;
  /// What the reporting end's device counted during the run, if it tells.
  std::optional<Counters> counters{};
  /// What the two ends agreed on.
  Recovery recovery = Recovery::go_back_n;

  /// Both directions together. Unreliable messages count only if they arrived, where the target can tell.
  std::uint64_t messages() const;
  std::uint64_t bytes() const;
  double messages_per_second() const;
  double goodput_bits_per_second() const;
  /// The microseconds that `share` of the messages do not exceed. In a ping-pong it is half the round trip.
  double latency_us(double share) const {
    return to_seconds(times.quantile(share)) * (plan.is_ping_pong() ? 5e5 : 1e6);
  }
  /// Nothing for plain UC WRITEs to a verbs device or a fixed QP, which do not tell what arrived.
  std::optional<std::uint64_t> lost_messages() const;
  bool verified() const { return plan.load().verify && failure().empty(); }
  /// Empty unless the run was to check data or time messages, and had none. A run that found wrong data has no result.
  std::string failure() const;
};

}  // namespace uroce::bench
