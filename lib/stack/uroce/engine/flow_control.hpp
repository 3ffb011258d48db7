#pragma once

#include <optional>
#include <utility>

#include <uroce/congestion/pause_gate.hpp>
#include <uroce/link/delay_line.hpp>
#include <uroce/transport/counters.hpp>

namespace uroce::engine {

/// PFC for one link, in both directions. Few drivers tell how full their receive ring is, so an engine that falls
/// behind reads ahead into a buffer here, and the watermarks are that buffer's.
class FlowControl {
 public:
  FlowControl(const PfcSettings& settings, double line_rate, Counters& counters);

  /// The frames for the engine to take now.
  std::span<const Frame> receive(Link& link, Time now);
  void on_pause(const wire::Pause& pause, Time now);
  /// Runs the timers, and returns the priorities that must not send. `waiting` are those with something to send.
  unsigned advance(unsigned waiting, Time now);
  Time deadline() const;

  bool has_pause_to_send() const { return outgoing_.priorities != 0; }
  wire::Pause take_pause() { return std::exchange(outgoing_, {}); }

  void stall(Time until) { stalled_until_ = until; }
  void pause_peer(unsigned priority, Time until);

 private:
  /// What this end asks of the peer for one priority.
  struct Lane {
    std::uint64_t buffered = 0;
    /// Since when the buffer has been too full, or never.
    Time full_since = never;
    /// The watchdog has given the pause up, until the buffer has emptied.
    bool abandoned = false;
    Time asked_until = Time::min();
    Time told_until = Time::min();
    Time refresh_at = Time::min();
  };

  void advance_gate(Time now);
  void buffer(Bytes frame, Time now);
  /// Each lossless priority has a share of the buffer, and the others have one together.
  std::uint64_t& level_of(Bytes frame);
  void watch_level(unsigned priority, Time now);
  Time tell_peer(unsigned priority, Time now);

  PfcSettings settings_;
  double line_rate_;
  Counters& counters_;
  congestion::PauseGate gate_;
  unsigned waiting_ = 0;
  Duration counted_pause_{};
  std::optional<DelayLine> buffer_;
  std::uint64_t buffered_ = 0;
  std::uint64_t lossy_buffered_ = 0;
  std::array<Lane, wire::priority_count> lanes_{};
  wire::Pause outgoing_;
  Time stalled_until_ = Time::min();
  Time lanes_due_ = never;
};

}  // namespace uroce::engine
