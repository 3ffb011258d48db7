#pragma once

#include <uroce/bench/control_qp.hpp>
#include <uroce/flows/host_run.hpp>

namespace uroce::bench {

/// One end's run of a benchmark's flow, and what the two ends must tell each other about it. Failures are
/// std::runtime_error.
class BenchEnd : Pinned {
 public:
  BenchEnd(provider::Provider& provider, const BenchPlan& valid_plan, Role role, const IpAddress& peer)
      : plan(valid_plan.flow_plan(peer)), run(provider, plan, static_cast<std::uint32_t>(role)) {}

  /// A message that tells the peer where to find this end.
  BenchMessage setup_message(BenchMessage::Kind kind);
  void take_peer_setup(const BenchMessage& setup, const ControlQp& control);

  Time step(ControlQp& control, Time now);
  /// False for a message that is not about rounds.
  bool on_round_message(const BenchMessage& message, ControlQp& control, Time now);
  /// Takes in all that has arrived, and checks it against what the peer has sent.
  void check_arrivals(const Tally& peer, Time now);

  bool has_reached(flows::HostRun::Stage stage) const { return run.stage() >= stage; }
  Tally tally() const { return tally_of(run.result().flows.front()); }
  Tally tally_of(const flows::FlowTally& flow) const;

  flows::Plan plan;
  flows::HostRun run;

 private:
  const flows::Load& load() const { return plan.groups.front().load; }

  bool round_announced_ = false;
};

}  // namespace uroce::bench
