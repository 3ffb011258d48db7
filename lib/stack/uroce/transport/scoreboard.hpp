#pragma once

#include <algorithm>
#include <vector>

#include <uroce/transport/sequence.hpp>
#include <uroce/wire/selective_ack.hpp>

namespace uroce::transport {

/// Calls `use` for each part of `whole` that is in none of the ascending `runs`, until it returns false.
bool for_each_gap(SequenceRange whole, const auto& runs, const auto& use) {
  for (const SequenceRange& run : runs) {
    if (whole.first < std::min(run.first, whole.end) && !use({whole.first, std::min(run.first, whole.end)}))
      return false;
    whole.first = std::max(whole.first, run.end);
  }
  return whole.first >= whole.end || use(whole);
}

/// Records which packets have arrived, for selective recovery and MRC. On one path, a missing packet is lost once
/// enough packets that were sent after it have arrived, or a probe that was. That holds for its retransmissions too, so
/// no timer ever takes a slow packet for a lost one.
class Scoreboard {
 public:
  explicit Scoreboard(std::uint32_t window);

  /// How far beyond the oldest unacknowledged PSN it keeps track.
  std::uint32_t reach() const { return reach_; }

  /// The peer has executed all before `end`, and has sent their responses.
  void on_executed(Sequence end);
  void on_report(const wire::SelectiveAck& report, Sequence acknowledged_end);
  /// For MRC, whose SACKs each list only a part.
  void on_arrived(SequenceRange range);
  /// A packet has arrived twice, so it was reordered and not lost. From now on, tolerate more reordering.
  void on_duplicate() { tolerance_ = std::min(2 * tolerance_, most_tolerance_); }
  /// Returns the probe's number. `next` is the next PSN to be sent.
  std::uint32_t on_probe(Sequence next);
  void on_resent(SequenceRange range, Sequence next);
  /// For when everything is going to be sent again.
  void forget();

  Sequence executed_end() const { return executed_end_; }
  /// What waits in the peer's buffer, and how many PSNs that is.
  const std::vector<SequenceRange>& held() const { return held_; }
  std::uint32_t held_count() const { return held_count_; }
  /// What is before this, and neither executed nor held, is missing.
  Sequence known_end() const;
  /// Whether a missing packet counts as lost. `arrived_end` is the PSN after the latest that arrived in its direction.
  bool is_lost(Sequence sequence, Sequence arrived_end) const;

 private:
  static constexpr std::uint32_t least_tolerance = 3;
  /// The tolerance shrinks by an eighth after this many retransmissions.
  static constexpr std::uint32_t decay_interval = 16;

  struct Retransmission {
    Sequence sequence = 0;
    /// The first PSN, counted from `sequence`, and the first probe that were sent after it.
    std::uint32_t followed_by = 0;
    std::uint32_t probe = 0;
  };

  std::uint32_t reach_;
  std::uint32_t most_tolerance_;
  /// How many packets may overtake one.
  std::uint32_t tolerance_ = least_tolerance;
  std::uint32_t resent_count_ = 0;
  Sequence executed_end_ = 0;
  std::vector<SequenceRange> held_;
  std::uint32_t held_count_ = 0;
  bool report_is_whole_ = true;
  std::uint32_t report_serial_ = 0;
  std::uint32_t reported_duplicates_ = 0;
  std::uint32_t probe_ = 0;
  Sequence probe_end_ = 0;
  std::uint32_t answered_probe_ = 0;
  Sequence answered_probe_end_ = 0;
  /// By PSN. It is empty until the first loss.
  std::vector<Retransmission> retransmissions_;
};

}  // namespace uroce::transport
