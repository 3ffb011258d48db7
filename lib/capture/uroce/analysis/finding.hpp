#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

namespace uroce::analysis {

enum class Kind : std::uint8_t {
  // Errors: what no correct sender produces.
  bad_icrc,
  opcode_order,
  length_mismatch,
  bad_ack,
  malformed,
  // Notes: events.
  psn_gap,
  duplicate,
  nak,
  rnr,
  cnp,
  pause,
  truncated,
  trimmed,
};

inline constexpr std::array<std::string_view, 13> kind_names{
    "bad_icrc", "opcode_order", "length_mismatch", "bad_ack",   "malformed", "psn_gap", "duplicate", "nak",
    "rnr",      "cnp",          "pause",           "truncated", "trimmed"};

constexpr std::string_view name_of(Kind kind) { return kind_names.at(static_cast<std::size_t>(kind)); }
constexpr bool is_error(Kind kind) { return kind <= Kind::malformed; }
constexpr std::string_view severity_of(Kind kind) { return is_error(kind) ? "error" : "note"; }

struct Finding {
  std::uint64_t frame = 0;
  Kind kind = Kind::malformed;
  std::string message{};
  /// It only continues a run, such as of retransmissions, whose start was reported.
  bool repeats = false;
};

}  // namespace uroce::analysis
