#pragma once

#include <optional>
#include <string>

#include <uroce/traffic/bench_plan.hpp>
#include <uroce/traffic/histogram.hpp>
#include <uroce/traffic/tally.hpp>
#include <uroce/transport/counters.hpp>

namespace uroce::traffic {

struct Percentiles {
  bool is_known() const { return p50 > 0; }

  double p50 = 0;
  double p99 = 0;
  double p999 = 0;
};

/// For `BenchResult::latency`.
Percentiles latency_in(const Histogram& times, const BenchPlan& plan);

struct BenchResult {
  BenchPlan plan{};
  std::uint32_t path_mtu = 0;
  Tally client{};
  /// Missing if the run was abandoned.
  std::optional<Tally> server{};
  /// Microseconds: half the round trip in a ping-pong, else from posting a request to its completion.
  Percentiles latency{};
  bool interrupted = false;
  /// What the reporting end's device counted during the run, if it tells.
  std::optional<Counters> counters{};
  /// What the two ends agreed on.
  Recovery recovery = Recovery::go_back_n;

  /// Both directions together. Unreliable messages count only if they arrived, where the target can tell.
  std::uint64_t messages() const;
  double messages_per_second() const;
  double goodput_bits_per_second() const { return messages_per_second() * plan.size * 8; }
  /// Nothing for plain UC WRITEs to a verbs device or a fixed QP, which do not tell what arrived.
  std::optional<std::uint64_t> lost_messages() const;
  bool verified() const { return plan.verify && failure().empty(); }
  /// Empty unless the run was to check data or time messages, and had none. A run that found wrong data has no result.
  std::string failure() const;
};

}  // namespace uroce::traffic
