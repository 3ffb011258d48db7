#pragma once

#include <uroce/traffic/histogram.hpp>
#include <uroce/traffic/tally.hpp>
#include <uroce/traffic/workspace.hpp>

namespace uroce::traffic {

/// The part of a workload that sends. Wrong data is a std::runtime_error.
class Driver : Pinned {
 public:
  Driver(Workspace& space, Time start)
      : space(space), start(start), end(space.plan.duration > Duration{} ? start + space.plan.duration : never) {}
  virtual ~Driver() = default;

  /// Takes successful completions, posts what is due, and returns when it next has something to do.
  virtual Time step(std::span<const Completion> completions, Time now) = 0;
  virtual bool finished() const = 0;
  /// How many bytes it is waiting to have completed.
  virtual std::uint64_t bytes_outstanding() const = 0;
  /// See `BenchLayout::rounds`.
  virtual bool awaits_round() const { return false; }
  virtual void next_round() {}

  /// No more messages are posted.
  void stop() { stopped = true; }

  Workspace& space;
  const Time start;
  const Time end;
  bool stopped = false;
  Tally tally;
  /// Round trips.
  Histogram times;
};

}  // namespace uroce::traffic
