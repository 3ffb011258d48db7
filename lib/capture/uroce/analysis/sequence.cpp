#include "sequence.hpp"

#include <algorithm>

#include <uroce/wire/path.hpp>

namespace uroce::analysis {
namespace {

constexpr std::int32_t farthest_step = 1 << 17;
constexpr std::size_t max_holes = 128;

}  // namespace

void Sequence::start_at(Psn first) {
  *this = {};
  started_ = true;
  newest_ = std::int64_t{first.value()} - 1;
}

/// The PSN after a READ depends on the path MTU. While that is unknown, accept any MTU that explains `psn`.
Psn Sequence::expected_for(Psn psn, std::uint32_t mtu) const {
  const Psn newest(newest_);
  if (newest_read_length_ == 0) return newest + 1;
  if (newest_read_length_ == unknown_length) return psn - newest > 0 ? psn : newest + 1;
  if (mtu != 0) return newest + read_psns(newest_read_length_, mtu);
  for (mtu = wire::min_path_mtu; mtu < wire::max_path_mtu; mtu *= 2)
    if (psn == newest + read_psns(newest_read_length_, mtu)) return psn;
  return newest + read_psns(newest_read_length_, mtu);
}

Sequence::Step Sequence::place_of(Psn psn, std::uint32_t mtu) const {
  if (!started_) return {Place::next, psn};
  const Psn expected = expected_for(psn, mtu);
  const std::int32_t distance = psn - expected;
  if (distance == 0) return {Place::next, expected};
  const bool repeats_read = distance < 0 && psn - Psn(newest_) >= 0;
  if (std::abs(distance) > farthest_step && !repeats_read) return {Place::restart, expected};
  return {distance > 0 ? Place::ahead : Place::again, expected};
}

Sequence::Step Sequence::advance(Psn psn, std::uint32_t read_length, std::uint32_t mtu) {
  Step step = place_of(psn, mtu);
  if (!started_ || step.place == Place::restart) {
    start_at(psn);
    add_hole(newest_ - farthest_step, newest_ + 1);  // sent before the capture began
  }
  const std::int64_t position = newest_ + (psn - Psn(newest_));
  if (step.place == Place::again) {
    const bool has_extent = mtu != 0 && read_length != unknown_length;
    if (fill(position, position + (has_extent ? read_psns(read_length, mtu) : 1))) step.place = Place::late;
    return step;
  }
  if (step.place == Place::ahead) add_hole(position - (psn - step.expected), position);
  newest_ = position;
  newest_read_length_ = read_length;
  return step;
}

bool Sequence::fill(std::int64_t first, std::int64_t end) {
  const auto hole = std::ranges::upper_bound(holes_, first, {}, &Hole::end);
  if (hole == holes_.end() || hole->first > first) return false;
  const Hole before{hole->first, first};
  hole->first = end;
  const auto next = hole->first >= hole->end ? holes_.erase(hole) : hole;
  if (before.first < before.end) holes_.insert(next, before);
  if (holes_.size() > max_holes) holes_.erase(holes_.begin());
  return true;
}

void Sequence::add_hole(std::int64_t first, std::int64_t end) {
  if (holes_.size() == max_holes) holes_.erase(holes_.begin());
  holes_.push_back({first, end});
}

}  // namespace uroce::analysis
