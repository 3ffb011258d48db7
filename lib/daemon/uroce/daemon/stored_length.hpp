#pragma once

#include <algorithm>
#include <mutex>
#include <optional>

#include <uroce/flows/region_offer.hpp>

namespace uroce::daemon {

/// Where the data that `put` left in a region ends. Any thread may use it.
class StoredLength {
 public:
  struct Value {
    std::optional<std::uint64_t> end{};
    /// The `put` that has begun to replace the data, until one ends.
    std::optional<std::uint32_t> unfinished_put{};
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
      ended_put_ = notice.put;
    } else if (notice.put != ended_put_) {  // another lcore may have taken its end first
      value_.unfinished_put = notice.put;
    }
  }

 private:
  mutable std::mutex mutex_;
  Value value_;
  std::optional<std::uint32_t> ended_put_;
};

}  // namespace uroce::daemon
