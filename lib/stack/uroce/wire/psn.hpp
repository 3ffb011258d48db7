#pragma once

#include <cstdint>

namespace uroce {

/// A 24-bit packet sequence number. It wraps, so it has a distance but no order.
class Psn {
 public:
  constexpr Psn() = default;
  constexpr explicit Psn(std::uint64_t value) : value_(value & 0xFFFFFF) {}

  constexpr std::uint32_t value() const { return value_; }
  constexpr Psn operator+(std::uint32_t count) const { return Psn(value_ + count); }
  /// Negative when this one comes first.
  constexpr std::int32_t operator-(Psn other) const {
    return static_cast<std::int32_t>((value_ - other.value_) << 8) >> 8;
  }
  constexpr bool operator==(const Psn&) const = default;

 private:
  std::uint32_t value_ = 0;
};

}  // namespace uroce
