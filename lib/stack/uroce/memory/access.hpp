#pragma once

#include <cstdint>

namespace uroce {

/// Rights on a region, window or QP. The values are verbs' own. Local reading is always allowed.
enum class Access : std::uint16_t {
  none = 0,
  local_write = 1 << 0,
  remote_write = 1 << 1,
  remote_read = 1 << 2,
  remote_atomic = 1 << 3,
  window_bind = 1 << 4,
  /// For a region or a window of type 2: its first byte has address 0.
  zero_based = 1 << 5,
  flush_global = 1 << 8,
  flush_persistent = 1 << 9,
  /// What a region needs so that a peer may WRITE, READ and use atomics.
  full = local_write | remote_write | remote_read | remote_atomic,
};

constexpr std::uint16_t bits_of(Access access) { return static_cast<std::uint16_t>(access); }
constexpr Access operator|(Access left, Access right) { return static_cast<Access>(bits_of(left) | bits_of(right)); }
constexpr Access operator&(Access left, Access right) { return static_cast<Access>(bits_of(left) & bits_of(right)); }
constexpr bool allows(Access granted, Access needed) { return (granted & needed) == needed; }

inline constexpr Access every_remote_access = Access::remote_write | Access::remote_read | Access::remote_atomic |
                                              Access::flush_global | Access::flush_persistent;

}  // namespace uroce
