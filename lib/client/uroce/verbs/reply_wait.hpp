#pragma once

#include <cstdint>
#include <utility>

#include <uroce/base/time.hpp>
#include <uroce/link/reply_predictor.hpp>

namespace uroce::verbs {

/// A program such as ib_write_lat posts a WRITE, polls for its completion, and then spins on memory for its peer's
/// WRITE. It makes no call then, so that WRITE would wait for the progress thread to get a CPU. Once a CQ shows this
/// pattern, the completion is kept back until the reply has been placed, so that the program polls until then.
class ReplyWait {
 public:
  /// For a WRITE that is its QP's only request. `placed` counts the WRITEs that have arrived.
  void on_write(std::uint64_t placed, Time now) {
    predictor_.on_message(std::exchange(placed_, placed) != placed);
    until_ = predictor_.expects_reply() ? now + longest_wait : Time{};
  }

  bool is_waiting() const { return until_ != Time{}; }
  /// Whether to keep the completion back for now.
  bool goes_on(std::uint64_t placed, Time now) {
    if (placed == placed_ && now < until_) return true;
    placed != placed_ ? predictor_.on_awaited_reply() : predictor_.on_timeout(cost_of_timeout);
    end();
    return false;
  }
  void end() { until_ = {}; }

 private:
  static constexpr Duration longest_wait = std::chrono::microseconds(200);
  static constexpr int cost_of_timeout = 32;

  ReplyPredictor predictor_{cost_of_timeout};
  std::uint64_t placed_ = 0;
  Time until_{};
};

}  // namespace uroce::verbs
