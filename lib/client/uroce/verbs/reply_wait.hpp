#pragma once

#include <algorithm>
#include <cstdint>
#include <utility>

#include <uroce/base/time.hpp>

namespace uroce::verbs {

/// A program such as ib_write_lat posts a WRITE, polls for its completion, and then spins on memory for its peer's
/// WRITE. It makes no call then, so that WRITE would wait for the progress thread to get a CPU. Once a CQ shows this
/// pattern, the completion is kept back until the reply has been placed, so that the program polls until then.
class ReplyWait {
 public:
  /// For a WRITE that is its QP's only request. `placed` counts the WRITEs that have arrived.
  void on_write(std::uint64_t placed, Time now) {
    replies_ = std::exchange(placed_, placed) != placed ? replies_ + 1 : 0;
    until_ = replies_ >= needed_ ? now + longest_wait : Time{};
  }

  bool is_waiting() const { return until_ != Time{}; }
  /// Whether to keep the completion back for now.
  bool goes_on(std::uint64_t placed, Time now) {
    if (placed == placed_ && now < until_) return true;
    credit_ = placed != placed_ ? std::min(credit_ + 1, most_credit) : credit_ - cost_of_timeout;
    if (credit_ == most_credit) needed_ = fewest_needed;
    // The program may need the completion before any reply can come. Each time that waits fail, the next try is later.
    if (credit_ < 0) {
      credit_ = first_credit;
      replies_ = 0;
      needed_ = std::min(4 * needed_, most_needed);
    }
    end();
    return false;
  }
  void end() { until_ = {}; }

 private:
  static constexpr Duration longest_wait = std::chrono::microseconds(200);
  static constexpr std::uint64_t fewest_needed = 2;
  static constexpr std::uint64_t most_needed = 1 << 16;
  /// A wait that ends in a reply earns one.
  static constexpr int cost_of_timeout = 32;
  static constexpr int first_credit = 2 * cost_of_timeout;
  static constexpr int most_credit = 8 * cost_of_timeout;

  std::uint64_t placed_ = 0;
  /// How many WRITEs in a row have had a reply, and how many it takes to wait for the next.
  std::uint64_t replies_ = 0;
  std::uint64_t needed_ = fewest_needed;
  int credit_ = first_credit;
  Time until_{};
};

}  // namespace uroce::verbs
