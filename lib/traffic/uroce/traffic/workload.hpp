#pragma once

#include <array>

#include <uroce/traffic/control_line.hpp>
#include <uroce/traffic/driver.hpp>
#include <uroce/traffic/sink.hpp>

namespace uroce::traffic {

/// One end's part in a benchmark, the same for client and server. Failures are std::runtime_error.
class Workload : Pinned {
 public:
  Workload(provider::Provider& provider, const BenchPlan& plan, Role role, ControlLine& line);

  Workspace& space() { return space_; }
  /// A message that tells the peer about this end's memory and QPs.
  BenchMessage introduction(BenchMessage::Kind kind) const;
  void meet(const BenchMessage& introduction);
  /// How many QPs, counted from the first, are established.
  std::uint32_t count_connected();

  void start(Time now);
  /// Before `start` it only receives.
  Time step(Time now);
  /// False for a message that is not about rounds.
  bool on_round_message(const BenchMessage& message, Time now);
  void stop();
  bool finished() const { return !driver_ || driver_->finished(); }
  /// Takes in all that has arrived, and checks it against what the peer has sent.
  void settle(const Tally& peer, Time now);

  Tally tally() const;
  /// After `start`, at an end that sends.
  const Histogram& times() const { return driver_->times; }

 private:
  /// False when the CQ is empty.
  bool take_completions(Time now, Time& due);
  void drain(Time now);
  Time check_progress(Time now);

  ControlLine& line_;
  Workspace space_;
  std::optional<Sink> sink_;
  std::unique_ptr<Driver> driver_;
  std::array<Completion, 64> completions_;
  std::uint32_t connected_ = 0;
  bool round_announced_ = false;
  bool was_waiting_ = false;
  std::uint64_t completed_at_check_ = 0;
  Time next_check_{};
};

}  // namespace uroce::traffic
