#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <uroce/base/time.hpp>

namespace uroce::inspect {

struct HexFrame {
  std::vector<std::uint8_t> bytes{};
  /// From tcpdump's summary line, where there is one.
  Time time{};
};

/// As in a capture.
inline constexpr std::size_t max_hex_frame_bytes = 256 << 10;
inline constexpr std::size_t max_hex_frames = 1 << 20;
/// In a comment, this says that each line of the frame below is a word to be read from the right.
inline constexpr std::string_view low_byte_first_remark = "first byte lowest";

/// At least one frame, from a dump with offsets or from bare digits. Throws std::invalid_argument, which names
/// `source` and the line.
std::vector<HexFrame> parse_hex_frames(std::string_view text, const std::string& source);

/// Bare digits: "deadbeef", "de:ad:be:ef", "0xde, 0xad". Throws std::invalid_argument.
std::vector<std::uint8_t> parse_hex_bytes(std::string_view text);

}  // namespace uroce::inspect
