#pragma once

#include <uroce/traffic/bench_result.hpp>
#include <uroce/traffic/workload.hpp>

namespace uroce::traffic {

/// perftest's port number, in RDMA-CM's TCP port space.
inline constexpr std::uint16_t default_bench_port = 18515;
/// How long either end waits for the other's next step, outside the run itself.
Duration setup_patience(const BenchPlan& plan);

struct BenchTarget {
  IpAddress peer{};
  std::uint16_t port = default_bench_port;
  PathOptions path{};
  /// 0 is the largest that both ends' links carry.
  std::uint32_t path_mtu = 0;
  Recovery recovery = Recovery::go_back_n;
};

/// Runs one plan against a `BenchServer`, as a state machine that its host steps.
class BenchClient : Pinned {
 public:
  /// Throws std::invalid_argument for a plan that cannot work.
  BenchClient(provider::Provider& provider, const BenchPlan& plan, const BenchTarget& target);

  /// Returns when it next needs a step, unless something arrives first. Throws std::runtime_error if the run fails.
  Time step(Time now);
  /// Ends the run early: what is outstanding gets two seconds to complete.
  void interrupt() { interrupted_ = true; }

  bool has_started() const { return phase_ >= Phase::running; }
  bool running() const { return phase_ == Phase::running; }
  bool done() const { return phase_ == Phase::done; }
  /// The run so far, once it has started.
  BenchResult result() const;
  /// What its `latency` is taken from.
  const Histogram& times() const { return workload_.times(); }

 private:
  enum class Phase : std::uint8_t { dialling, planning, connecting, starting, running, finishing, done };

  void advance(Time now);
  void on_message(const BenchMessage& message, Time now);
  void enter(Phase phase, Time now);

  provider::Provider& provider_;
  BenchPlan plan_;
  BenchTarget target_;
  ConnectOptions options_;
  ControlLine line_;
  Workload workload_;
  Phase phase_ = Phase::dialling;
  Time deadline_ = never;
  Time abandon_at_ = never;
  bool interrupted_ = false;
  std::uint32_t dialled_ = 0;
  std::uint32_t path_mtu_ = 0;
  Recovery recovery_ = Recovery::go_back_n;
  std::optional<Counters> counters_at_start_;
  std::optional<Tally> server_tally_;
};

}  // namespace uroce::traffic
