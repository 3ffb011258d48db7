#pragma once

#include <uroce/provider/native_provider.hpp>
#include <uroce/traffic/bench_client.hpp>
#include <uroce/traffic/fixed_target.hpp>
#include <uroce/traffic/stream.hpp>

namespace uroce::traffic {

/// Runs a plan against fixed QPs, which tell it nothing. With several, the numbers count up at both ends.
class FixedBench : Pinned {
 public:
  /// Throws std::invalid_argument for a plan that needs the peer's help.
  FixedBench(Device& device, const BenchPlan& plan, const BenchTarget& target, const FixedTarget& fixed);

  // As in `BenchClient`.
  Time step(Time now);
  void interrupt() { interrupted_ = true; }
  bool running() const { return stream_.has_value(); }
  bool done() const { return stream_ && stream_->finished(); }
  BenchResult result() const;

 private:
  bool all_connected() const;

  FixedTarget fixed_;
  provider::NativeProvider provider_;
  Workspace space_;
  std::optional<Stream> stream_;
  std::array<Completion, 64> completions_;
  std::optional<std::size_t> unanswered_openings_;
  bool interrupted_ = false;
};

}  // namespace uroce::traffic
