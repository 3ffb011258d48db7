#pragma once

#include <algorithm>
#include <array>
#include <vector>

#include <uroce/base/ring.hpp>
#include <uroce/link/link.hpp>

namespace uroce {

/// Copies of frames, each to come out at its time and in order. Buffers are reused, so that it allocates only while
/// it holds more, or longer, frames than it ever has.
class DelayLine {
 public:
  explicit DelayLine(std::size_t capacity) : entries_(capacity) {}

  std::size_t room() const { return entries_.capacity() - entries_.size(); }
  Time deadline() const { return entries_.empty() ? never : entries_.front().due; }

  /// There must be room.
  void push(Bytes frame, Time due) {
    Entry& entry = entries_.push();
    if (!spare_.empty()) {
      entry.bytes = std::move(spare_.back());
      spare_.pop_back();
    }
    entry.bytes.assign(frame.begin(), frame.end());
    entry.due = due;
  }

  /// Up to `most` frames that are due. They stay valid until the next call.
  std::span<const Frame> take(Time now, std::size_t most = Link::max_burst) {
    for (; lent_count_ > 0; --lent_count_) spare_.push_back(std::move(lent_[lent_count_ - 1]));
    for (; lent_count_ < std::min(most, lent_.size()) && deadline() <= now; entries_.pop(), ++lent_count_) {
      std::vector<std::uint8_t>& bytes = lent_[lent_count_] = std::move(entries_.front().bytes);
      frames_[lent_count_] = {bytes.data(), static_cast<std::uint32_t>(bytes.size())};
    }
    return std::span(frames_).first(lent_count_);
  }

 private:
  struct Entry {
    Time due{};
    std::vector<std::uint8_t> bytes;
  };

  Ring<Entry> entries_;
  std::vector<std::vector<std::uint8_t>> spare_;
  std::array<std::vector<std::uint8_t>, Link::max_burst> lent_;
  std::array<Frame, Link::max_burst> frames_;
  std::size_t lent_count_ = 0;
};

/// A burst of send buffers, for links that copy what they are given.
class StagingBuffers {
 public:
  StagingBuffers() : storage_(Link::max_burst * max_frame_bytes) {
    for (std::size_t i = 0; i < frames_.size(); ++i) frames_[i].data = &storage_[i * max_frame_bytes];
  }

  std::span<Frame> first(std::size_t count) { return std::span(frames_).first(std::min(count, frames_.size())); }

 private:
  std::vector<std::uint8_t> storage_;
  std::array<Frame, Link::max_burst> frames_;
};

}  // namespace uroce
