#pragma once

#include <algorithm>
#include <cstdint>

namespace uroce {

/// Learns whether a ping-pong is under way, and so whether a short wait for its next reply will pay.
class ReplyPredictor {
 public:
  /// A timeout's cost is how many waits it takes to save as much time as it lost.
  explicit ReplyPredictor(int highest_cost) : highest_cost_(highest_cost) {}

  bool expects_reply() const { return replies_ >= needed_; }
  /// After each message, whether or not there was a wait.
  void on_message(bool had_reply) { replies_ = had_reply ? replies_ + 1 : 0; }
  void on_awaited_reply() {
    credit_ = std::min(credit_ + 1, most_credit());
    if (credit_ == most_credit()) needed_ = fewest_needed;
  }
  void on_timeout(std::int64_t cost) {
    credit_ -= static_cast<int>(std::min<std::int64_t>(cost, highest_cost_));
    if (credit_ >= 0) return;
    // The wait itself may be what keeps the reply away. Each time that waits fail, the next try is later.
    credit_ = first_credit();
    replies_ = 0;
    needed_ = std::min(4 * needed_, most_needed);
  }

 private:
  static constexpr std::uint64_t fewest_needed = 2;
  static constexpr std::uint64_t most_needed = 1 << 16;

  int first_credit() const { return 2 * highest_cost_; }
  int most_credit() const { return 8 * highest_cost_; }

  int highest_cost_;
  int credit_ = first_credit();
  /// How many messages in a row have had a reply, and how many it takes to wait for the next.
  std::uint64_t replies_ = 0;
  std::uint64_t needed_ = fewest_needed;
};

}  // namespace uroce
