#pragma once

#include <algorithm>
#include <bit>
#include <cstdint>
#include <string>

#include <uroce/base/time.hpp>

namespace uroce::wire {

enum class Nak : std::uint8_t { sequence, invalid_request, remote_access, remote_operation };

/// The first byte of an AETH.
class Syndrome {
 public:
  enum class Kind : std::uint8_t { ack, rnr, reserved, nak };
  static constexpr std::uint8_t unlimited_credits = 31;

  constexpr Syndrome() = default;
  constexpr explicit Syndrome(std::uint8_t value) : value_(value) {}
  static constexpr Syndrome ack(std::uint8_t credit_code = unlimited_credits) { return Syndrome(credit_code); }
  static constexpr Syndrome rnr(std::uint8_t timer_code) { return Syndrome(0x20 | timer_code); }
  static constexpr Syndrome nak(Nak code) { return Syndrome(0x60 | static_cast<std::uint8_t>(code)); }

  constexpr std::uint8_t value() const { return value_; }
  constexpr Kind kind() const { return static_cast<Kind>((value_ >> 5) & 3); }
  /// The credit, timer or NAK code.
  constexpr std::uint8_t code() const { return value_ & 0x1F; }
  constexpr bool operator==(const Syndrome&) const = default;

  std::string to_string() const;

 private:
  std::uint8_t value_ = 0;
};

/// Credit and RNR codes share one scale, 0 1 2 3 4 6 8 12 16 24 ..., which doubles every two steps.
constexpr std::uint32_t half_octave(std::uint8_t code) { return code < 2 ? code : (2U + (code & 1)) << (code / 2 - 1); }

/// For codes up to 30.
constexpr std::uint32_t credits_of(std::uint8_t code) { return half_octave(code); }

/// Rounds down.
constexpr std::uint8_t credit_code_for(std::uint32_t receives) {
  if (receives < 2) return receives;
  const unsigned octave = std::bit_width(receives) - 1;
  return std::min(30U, 2 * octave + ((receives >> (octave - 1)) & 1));
}

/// Code 0 is the longest wait, 655.36 ms.
constexpr Duration rnr_delay(std::uint8_t code) {
  return std::chrono::microseconds(10) * half_octave(code == 0 ? 32 : code);
}

/// The scale of ACK and connection-manager timeouts: 4.096 µs × 2^code.
constexpr Duration timeout_of(std::uint8_t code) { return Duration(std::int64_t{4096} << code); }

}  // namespace uroce::wire
