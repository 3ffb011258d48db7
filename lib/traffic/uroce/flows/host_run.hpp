#pragma once

#include <queue>

#include <uroce/flows/connector.hpp>
#include <uroce/flows/device_meter.hpp>
#include <uroce/flows/disturbance_injector.hpp>
#include <uroce/flows/flow_endpoint.hpp>

namespace uroce::flows {

/// One host's part of a run. It knows the others only by their addresses, reads no clock and never blocks. Whoever runs
/// the hosts keeps calling `step` on each, on its device's own thread, and takes them through these stages together:
///
///   1. once all are `listening`, `connect`;
///   2. once all are `ready`, `start`;
///   3. once all are `finished`, take each `result`. A finished host still answers its peers.
///
/// Until the start, a failure is a std::runtime_error from `step`. After it, a flow that fails says so in the result,
/// and the others go on.
class HostRun : Pinned {
 public:
  enum class Stage : std::uint8_t { opening, listening, connecting, ready, running, finished };

  /// Takes all its memory and QPs. The provider and the plan must outlive it.
  HostRun(provider::Provider& provider, const Plan& plan, std::uint32_t host);

  /// Returns when it next needs calling, unless a frame arrives or one of the calls below is made.
  Time step(Time now);
  Stage stage() const { return stage_; }

  void connect();
  /// `at` is on the clock that `step` is given, and may lie ahead.
  void start(Time at);
  /// For a host whose peers do not run the plan: `step`, and then whichever of the two calls above is due.
  Time step_alone(Time now);
  /// At any stage. Before `finished`, it is what has happened so far.
  HostResult result() const;

  /// The port that it listens on, once it is `listening`. With 0 in the plan, it is a free one.
  std::uint16_t port() const { return connector_.port(); }
  /// UC and UD have no connection manager, so whoever runs the plan sets up these QPs before `connect`.
  std::deque<FlowQp>& qps() { return resources_.qps(); }

  // These are for a single flow, after the start.
  /// It starts no more messages.
  void stop();
  /// Takes in all that has arrived.
  void drain(Time now);
  bool awaits_round() const { return endpoints_.front()->awaits_round(); }
  void next_round();

 private:
  using Wake = std::pair<Time, FlowEndpoint*>;
  /// Ties are left to the heap, because addresses would order them differently from run to run.
  struct Later {
    bool operator()(const Wake& one, const Wake& other) const { return one.first > other.first; }
  };

  [[gnu::noinline]] Time set_up(Time now);
  /// Returns when it next needs to run.
  Time advance_handshakes(Time now);
  void attempt_handshake(const FlowQp& qp, const auto& action);
  void aim_faults();
  /// These take the time since the start.
  Time run(Time now);
  bool take_completions(Time now);
  [[gnu::noinline]] void on_completions(std::span<const Completion> taken, Time now);
  static void on_failed_completion(const FlowEndpoint& endpoint, const FlowQp& qp, const Completion& completion);
  void advance(FlowEndpoint& endpoint, Time now);
  [[gnu::noinline]] void run_timers(Time now);
  void fail_stuck_endpoints(Time now);
  void attempt(FlowEndpoint& endpoint, Time now, const auto& action);

  provider::Provider& provider_;
  const Plan& plan_;
  bool is_first_lcore_;
  HostResources resources_;
  std::vector<std::unique_ptr<FlowEndpoint>> endpoints_;
  Connector connector_;
  DisturbanceInjector disturbances_;
  std::vector<std::pair<std::uint32_t, const FaultOutcome*>> faults_;
  bool has_handshakes_ = false;
  bool has_mrc_ = false;
  /// A QP of each endpoint whose handshake is not done.
  std::vector<const FlowQp*> handshakes_;
  Time handshakes_advanced_at_ = never;
  /// What came for the other endpoints before the start, because their peers started sooner.
  std::vector<Completion> early_completions_;
  /// From the start, unless the run is a single flow.
  std::unique_ptr<DeviceMeter> meter_;

  Stage stage_ = Stage::opening;
  Time origin_ = never;
  Time now_{};
  Time finished_at_ = never;
  Time timers_due_{};
  Time next_stuck_check_{};
  Duration progress_timeout_;
  std::size_t unfinished_ = 0;
  std::priority_queue<Wake, std::vector<Wake>, Later> wakes_;
  std::vector<FlowEndpoint*> due_;
  std::vector<std::pair<const WatchedByte*, FlowEndpoint*>> watches_;
  std::array<Completion, 64> completions_;
  /// Taken when the plan's time is up.
  std::optional<HostResult> final_;
};

}  // namespace uroce::flows
