#pragma once

#include <atomic>
#include <optional>

#include <uroce/flows/region_offer.hpp>

namespace uroce::daemon {

/// Where the data that `put` left in a region ends. Any thread may use it.
class StoredLength {
 public:
  std::optional<std::uint64_t> get() const {
    const std::uint64_t value = plus_one_;
    return value != 0 ? std::optional(value - 1) : std::nullopt;
  }

  void set(const flows::EndNotice& notice) {
    std::uint64_t old = plus_one_;
    while ((!notice.is_partial || old <= notice.end) && !plus_one_.compare_exchange_weak(old, notice.end + 1)) continue;
  }

 private:
  std::atomic<std::uint64_t> plus_one_ = 0;
};

}  // namespace uroce::daemon
