#pragma once

#include <uroce/flows/host_result.hpp>
#include <uroce/provider/provider.hpp>

namespace uroce::flows {

/// Reads a device's counters as a run goes on. Times count from its start, which is when this is made.
class DeviceMeter {
 public:
  /// Each lcore of a port sees every pause that it receives, so only the first puts those in its series.
  DeviceMeter(const provider::Provider& provider, const Plan& plan, bool is_first_lcore);

  /// At every step.
  void note_step(Time now) {
    const std::uint64_t activity = provider_.activity();
    const bool is_active = std::exchange(activity_, activity) != activity;
    // One active poll may have followed a sleep.
    if (std::exchange(was_active_, is_active) && is_active) busy_ += now - last_step_;
    last_step_ = now;
  }

  Time next_sample() const { return next_sample_; }
  void sample(Time now);
  void report(HostResult& into, Time now) const;

 private:
  /// What the series show. A device that cannot tell it cheaply has none.
  struct Signals {
    std::uint64_t pause_frames = 0;
    std::uint64_t cnps = 0;
  };

  std::optional<Signals> read_signals() const;
  /// Returns the new reading.
  std::optional<Signals> add_changes(Time now, Series& pause_frames, Series& cnps) const;

  const provider::Provider& provider_;
  bool is_first_lcore_;
  Time warmup_;
  provider::Counts at_start_;
  provider::Counts at_warmup_;
  std::optional<Signals> at_last_sample_;
  Series pause_frames_;
  Series cnps_;
  Time last_sample_{};
  Time next_sample_{};

  std::uint64_t activity_ = 0;
  bool was_active_ = false;
  Time last_step_{};
  Duration busy_{};
};

}  // namespace uroce::flows
