#include "frame_run.hpp"

namespace uroce::wire {
namespace {

using TailSums = std::array<std::uint32_t, PendingIcrcs::capacity>;

}  // namespace

void seal_run(std::span<const Frame> frames, const RunLayout& layout) {
  const std::uint32_t icrc = layout.icrc;
  const std::uint32_t tail = layout.tail_bytes();
  if (frames.size() < 3 || tail > crc::longest_tail) {
    for (const Frame& frame : frames) store_icrc(frame.data + icrc, layout.icrc_of(frame.data));
    return;
  }
  TailSums sums;
  chosen_crc_form.sum_tails(frames.data(), frames.size(), icrc - tail, tail, sums.data());
  const std::uint32_t common = layout.icrc_of(frames.front().data) ^ sums[0];
  for (std::size_t i = 0; i < frames.size(); ++i) store_icrc(frames[i].data + icrc, common ^ sums[i]);
}

FrameRun::FrameRun(std::span<const Frame> frames, const Packet& packet)
    : first_(frames.data()), next_(first_ + 1), checked_end_(next_), end_(first_ + frames.size()) {
  layout_.network = packet.covered.data() - first_->data;
  layout_.bth = layout_.network + wire::bth_offset(packet.encapsulation);
  layout_.icrc = layout_.network + packet.covered.size();
  layout_.mask = &icrc_mask_for(packet.encapsulation);
}

const Frame* FrameRun::end_of_same_headers(const Frame* limit) const {
  using Vector [[gnu::vector_size(16)]] = std::uint64_t;
  // There are from 50 to 74 bytes to compare, so the last vectors overlap.
  const std::array<std::size_t, 5> offsets{0, 16, 32, layout_.bth - 24U, layout_.bth - 8U};
  std::array<Vector, offsets.size()> model;
  std::ranges::transform(offsets, model.begin(), [&](std::size_t at) { return load<Vector>(first_->data + at); });
  const std::uint32_t size = first_->size;
  const Frame* frame = next_;
  for (; frame != limit && frame->size == size; ++frame) {
    Vector difference{};
#pragma GCC unroll 5
    for (std::size_t i = 0; i < offsets.size(); ++i) difference |= load<Vector>(frame->data + offsets[i]) ^ model[i];
    if ((difference[0] | difference[1]) != 0) break;
  }
  return frame;
}

bool FrameRun::differs_only_in_id(const std::uint8_t* frame) const {
  const std::size_t ip = layout_.network;
  const auto same = [&]<typename Word>(Word, std::size_t at) {
    return load<Word>(frame + at) == load<Word>(first_->data + at);
  };
  constexpr std::uint64_t eight{};
  // The ID is at 4, and the checksum at 10.
  return layout_.bth == ip + wire::bth_offset(Encapsulation::ipv4) && same(eight, ip + 28) && same(eight, ip + 20) &&
         same(eight, ip + 12) && same(std::uint32_t{}, ip + 6) && same(eight, ip - 4) && same(eight, 0) &&
         same(eight, 8) && ipv4_checksum_ok(frame + ip);
}

void FrameRun::check_more() {
  if (next_ == end_ || next_->size != first_->size) return;
  const std::uint32_t icrc = layout_.icrc;
  const std::uint32_t tail = layout_.tail_bytes();
  // Long frames are checked one by one, so that each is still in the cache when it is placed.
  const bool is_short = tail <= crc::longest_tail;
  const Frame* const same_end = end_of_same_headers(is_short ? end_ : next_ + 1);
  if (same_end - next_ < 2) {
    if ((same_end != next_ || differs_only_in_id(next_->data)) &&
        layout_.icrc_of(next_->data) == load_icrc(next_->data + icrc))
      ++checked_end_;
    return;
  }
  TailSums sums;
  chosen_crc_form.sum_tails(next_, same_end - next_, icrc - tail, tail, sums.data());
  const std::uint32_t common = layout_.icrc_of(next_->data) ^ sums[0];
  const Frame* frame = next_;
  for (const std::uint32_t* sum = sums.data(); frame != same_end && (common ^ *sum) == load_icrc(frame->data + icrc);
       ++sum)
    ++frame;
  checked_end_ = frame;
}

}  // namespace uroce::wire
