#pragma once

#include <uroce/bench/end.hpp>
#include <uroce/bench/result.hpp>
#include <uroce/bench/throttle.hpp>

namespace uroce::bench {

/// The server has ended the run, and said why.
struct ServerFailure : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Runs one plan against a `BenchServer`, fixed QPs or an NVMe target, as a state machine that its host steps.
class BenchClient : Pinned {
 public:
  /// Throws std::invalid_argument for a plan that cannot work.
  BenchClient(provider::Provider& provider, const BenchPlan& plan, const IpAddress& peer,
              std::uint16_t port = default_bench_port);

  /// Returns when it next needs a step, unless something arrives first. Throws std::runtime_error if the run fails.
  Time step(Time now);
  /// Ends the run early: what is outstanding gets two seconds to complete.
  void interrupt() { interrupted_ = true; }

  bool has_started() const { return phase_ >= Phase::running; }
  bool running() const { return phase_ == Phase::running; }
  bool done() const { return phase_ == Phase::done; }
  /// The run so far, once it has started. It has no counters, because other clients may share the device.
  BenchResult result() const;

 private:
  enum class Phase : std::uint8_t { opening, planning, connecting, starting, running, finishing, done };

  [[gnu::noinline]] Time step_with_control(Time now);
  void advance(Time now);
  void send_plan(ControlQp& control);
  void on_message(const BenchMessage& message, ControlQp& control, Time now);
  void enter(Phase phase, Time now);

  /// All but what the run itself keeps.
  BenchResult result_;
  /// Only to a `BenchServer`.
  std::unique_ptr<ControlQp> control_;
  BenchEnd end_;
  Throttle control_checks_;
  Phase phase_ = Phase::opening;
  Time deadline_ = never;
  Time abandon_at_ = never;
  bool interrupted_ = false;
};

}  // namespace uroce::bench
