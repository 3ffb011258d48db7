#pragma once

#include <deque>

#include <uroce/analysis/analyser.hpp>

#include "connection.hpp"

namespace uroce::test {

/// Shows correct traffic to the analyser in each of the ways that a real capture falls short. None may give an error.
class FlawedCaptures {
 public:
  explicit FlawedCaptures(std::uint64_t seed) : random_(seed), late_start_(random_.between(1, 200)) {}

  void add(Bytes frame, Direction direction) {
    show(whole, frame);
    if (++frames_ > late_start_) show(started_late, frame);
    show(direction == Direction::received ? inbound_only : outbound_only, frame);
    if (!random_.one_in(20)) show(missing_some, frame);
    if (random_.one_in(2)) show(missing_half, frame);
    show(snapped, frame, 54 + frames_ % 64);
    for (int copy = 0; copy < 2; ++copy) show(mirrored_twice, frame);
    held_.emplace(random_.one_in(10) ? held_.begin() : held_.end(), frame.begin(), frame.end());
    if (held_.size() < 4) return;
    show(out_of_order, held_.front());
    held_.pop_front();
  }

  analysis::Report finish() { return analysers_[whole].finish(); }

 private:
  enum Flaw : std::uint8_t {
    whole,
    started_late,
    inbound_only,
    outbound_only,
    missing_some,
    missing_half,
    snapped,
    mirrored_twice,
    out_of_order
  };

  void show(Flaw flaw, Bytes bytes, std::size_t snap_length = SIZE_MAX) {
    const inspect::CapturedFrame frame{.number = frames_,
                                       .time = Duration(frames_),
                                       .bytes = bytes.first(std::min(bytes.size(), snap_length)),
                                       .original_size = bytes.size()};
    for (const analysis::Finding& finding : analysers_.at(flaw).add(frame, inspect::Dissection(frame)))
      if (is_error(finding.kind))
        throw std::logic_error("flaw " + std::to_string(flaw) + ", frame " + std::to_string(frames_) + ": " +
                               finding.message);
  }

  Random random_;
  std::uint64_t late_start_;
  std::uint64_t frames_ = 0;
  std::deque<std::vector<std::uint8_t>> held_;
  std::array<analysis::Analyser, out_of_order + 1> analysers_;
};

}  // namespace uroce::test
