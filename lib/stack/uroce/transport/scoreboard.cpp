#include "scoreboard.hpp"

#include <bit>
#include <utility>

namespace uroce::transport {

/// Four windows leave time to notice a loss, and to repair it twice, with the window still open.
Scoreboard::Scoreboard(std::uint32_t window)
    : reach_(std::min(std::bit_ceil(4 * window), wire::reorder_reach)),
      most_tolerance_(std::max(least_tolerance, reach_ / 4)) {}

void Scoreboard::on_executed(Sequence end) {
  executed_end_ = std::max(executed_end_, end);
  while (!held_.empty() && held_.front().first < executed_end_) {
    SequenceRange& run = held_.front();
    const Sequence passed = std::min(run.end, executed_end_);
    held_count_ -= passed - std::exchange(run.first, passed);
    if (run.first == run.end) held_.erase(held_.begin());
  }
}

void Scoreboard::on_report(const wire::SelectiveAck& report, Sequence acknowledged_end) {
  if (static_cast<std::int32_t>(report.serial - report_serial_) <= 0) return;
  report_serial_ = report.serial;
  if (std::exchange(reported_duplicates_, report.duplicates) != report.duplicates) on_duplicate();
  if (report.probe == probe_) {
    answered_probe_ = probe_;
    answered_probe_end_ = probe_end_;
  }
  report_is_whole_ = report.run_count < wire::SelectiveAck::max_runs;
  held_.clear();
  held_count_ = 0;
  for (const auto& [offset, count] : std::span(report.runs).first(report.run_count)) {
    held_.push_back({acknowledged_end + offset, acknowledged_end + offset + count});
    held_count_ += count;
  }
  on_executed(acknowledged_end);
}

void Scoreboard::on_arrived(SequenceRange range) {
  const auto first = std::ranges::lower_bound(held_, range.first, {}, &SequenceRange::end);
  auto last = first;
  for (; last != held_.end() && last->first <= range.end; ++last) {
    range = {std::min(range.first, last->first), std::max(range.end, last->end)};
    held_count_ -= last->end - last->first;
  }
  held_.insert(held_.erase(first, last), range);
  held_count_ += range.end - range.first;
}

std::uint32_t Scoreboard::on_probe(Sequence next) {
  probe_end_ = next;
  return ++probe_;
}

void Scoreboard::on_resent(SequenceRange range, Sequence next) {
  retransmissions_.resize(reach_);
  for (Sequence sequence = range.first; sequence < std::min(range.end, range.first + reach_); ++sequence)
    retransmissions_[sequence & (reach_ - 1)] = {sequence, static_cast<std::uint32_t>(next - sequence), probe_ + 1};
  if (++resent_count_ % decay_interval == 0) tolerance_ = std::max(least_tolerance, tolerance_ * 7 / 8);
}

void Scoreboard::forget() {
  held_.clear();
  retransmissions_.clear();
  held_count_ = 0;
  probe_end_ = answered_probe_end_ = 0;
}

Sequence Scoreboard::known_end() const {
  return std::max(held_.empty() ? 0 : held_.back().end, report_is_whole_ ? answered_probe_end_ : 0);
}

bool Scoreboard::is_lost(Sequence sequence, Sequence arrived_end) const {
  const Retransmission* last = retransmissions_.empty() ? nullptr : &retransmissions_[sequence & (reach_ - 1)];
  if (last == nullptr || last->sequence != sequence)
    return arrived_end > sequence + tolerance_ || sequence < answered_probe_end_;
  return arrived_end >= sequence + last->followed_by + tolerance_ ||
         static_cast<std::int32_t>(answered_probe_ - last->probe) >= 0;
}

}  // namespace uroce::transport
