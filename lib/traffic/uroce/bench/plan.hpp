#pragma once

#include <uroce/flows/plan.hpp>

namespace uroce::bench {

/// perftest's port number, in RDMA-CM's TCP port space.
inline constexpr std::uint16_t default_bench_port = 18515;

/// Also the host's place in the flow's plan.
enum class Role : std::uint8_t { client, server };

/// What a benchmark does: one flow, which the client sends to the server.
struct BenchPlan {
  static constexpr std::uint32_t max_qps = 1 << 17;
  /// Their numbers travel in one message. It is XRC's limit too, where each of them is two QPs and an SRQ.
  static constexpr std::uint32_t max_unreliable_qps = 4096;
  static constexpr std::uint32_t max_total_depth = 1 << 20;
  static constexpr std::uint64_t max_count = std::uint64_t{1} << 48;

  /// As in perftest, its load's `count` is for each QP.
  flows::Group flow{};
  /// One message is in flight.
  bool latency = false;
  std::uint64_t seed = 0;
  /// The user gave no depth, so it follows the number of QPs.
  bool has_usual_depth = false;

  const flows::Load& load() const { return flow.load; }
  /// READs and atomics are round trips by themselves.
  bool is_ping_pong() const { return latency && load().pushes() && !is_storage(); }
  bool is_storage() const { return flow.kind == flows::Group::Kind::storage; }
  /// Throws std::invalid_argument, in the words of the command line.
  void validate() const;

  // These are for a valid plan.
  /// With the batches and receives that perftest's users expect. The run's own end needs no address.
  flows::Plan flow_plan(const IpAddress& peer = {}) const;
  std::uint64_t memory_needed(Role role) const;
  /// The ACK timeout's code that is long enough for an end to fill its memory without being taken for dead.
  std::uint8_t usual_timeout() const;
  /// How long either end waits for the other's next step, outside the run itself.
  Duration setup_timeout() const;
};

/// 128, or fewer where that would be more than 64 MiB in all.
std::uint32_t usual_depth(const flows::Load& load);

}  // namespace uroce::bench
