#pragma once

#include <algorithm>
#include <deque>
#include <mutex>
#include <optional>

#include <uroce/flows/region_offer.hpp>

namespace uroce::daemon {

/// Where the data that `put` left in a region ends. Any thread may use it.
class StoredLength {
 public:
  /// The end of data that no `put` has left, which is the region's end however the region grows.
  static constexpr std::uint64_t everything = INT64_MAX;

  struct Value {
    std::optional<std::uint64_t> end{};
    /// From when a `put` begins to replace the data until one ends.
    bool is_unfinished = false;

    bool operator==(const Value&) const = default;
  };

  Value get() const {
    const std::scoped_lock lock(mutex_);
    return value_;
  }

  void set(const Value& value) {
    const std::scoped_lock lock(mutex_);
    value_ = value;
  }

  void apply(const flows::PutNotice& notice) {
    const std::scoped_lock lock(mutex_);
    if (notice.kind == flows::PutNotice::Kind::part_ends) {
      value_.end = std::max(value_.end.value_or(0), notice.end);
    } else if (notice.kind == flows::PutNotice::Kind::ends) {
      value_ = {.end = notice.end};
      if (ended_puts_.size() == remembered_puts) ended_puts_.pop_front();
      ended_puts_.push_back(notice.put);
    } else if (std::ranges::count(ended_puts_, notice.put) == 0) {  // another lcore may have taken its end first
      value_.is_unfinished = true;
    }
  }

  /// For a recent `put`.
  bool has_ended(std::uint32_t put) const {
    const std::scoped_lock lock(mutex_);
    return std::ranges::count(ended_puts_, put) != 0;
  }

  /// Held while the value is copied to a file, so that an older one is never saved last.
  std::mutex saving;

 private:
  static constexpr std::size_t remembered_puts = 1024;

  mutable std::mutex mutex_;
  Value value_;
  std::deque<std::uint32_t> ended_puts_;
};

}  // namespace uroce::daemon
