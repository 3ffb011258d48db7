#pragma once

#include <array>
#include <optional>
#include <string>
#include <vector>

namespace uroce::views {

/// A figure that `uroce compare` judges, wherever the baseline has it.
struct Metric {
  std::string_view key;
  bool more_is_better = false;
};

inline constexpr auto metrics = std::to_array<Metric>({
    {"goodput_gbps", true},
    {"messages_per_second", true},
    {"iops", true},
    {"algorithm_gbytes_per_second", true},
    {"bus_gbytes_per_second", true},
    {"fairness", true},
    {"verified", true},
    {"latency_us.p50"},
    {"latency_us.p99"},
    {"latency_us.p999"},
    {"completion_time_us.p50"},
    {"completion_time_us.p99"},
    {"slowdown.p50"},
    {"slowdown.p99"},
    {"iteration_us"},
    {"jitter_us"},
    {"retransmitted_packets"},
    {"naks"},
    {"timeouts"},
    {"rnr_naks"},
    {"lost_messages"},
    {"dropped_packets"},
    {"ce_marked"},
    {"cnps"},
    {"pause_frames"},
    {"paused_us"},
    {"watchdog_events"},
    {"peak_queue_bytes"},
    {"cpu_seconds"},
});

/// By how much a figure may get worse.
struct Tolerance {
  double amount = 0;
  /// The amount is a percentage of the baseline, and not in the figure's unit.
  bool is_percentage = false;
};

/// For each of `metrics`; nothing for one that is left out.
using Tolerances = std::array<std::optional<Tolerance>, metrics.size()>;

/// Each text is like "10%", "latency_us=20%", "cnps=50" or "jitter_us=off". Throws std::invalid_argument.
Tolerances parse_tolerances(const std::vector<std::string>& texts);

}  // namespace uroce::views
