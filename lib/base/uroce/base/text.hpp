#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include <uroce/base/time.hpp>

// Quantities as people type them. Each parser ignores letter case and spaces, and throws std::invalid_argument.
namespace uroce {

/// "4096", "0x1000", "4k", "4 KiB". Every multiple is a power of 1024, as in perftest.
std::uint64_t parse_size(std::string_view text);
/// Bits per second from "650Mbps", "65 Gb/s" or "1.5G". Multiples are powers of 1000. "MB/s" is refused.
double parse_rate(std::string_view text);
/// "250us", "10 ms", "2s".
Duration parse_duration(std::string_view text);
/// "0.05", "5%" or "1/20".
double parse_probability(std::string_view text);
/// Some editors start a UTF-8 file with a byte order mark.
inline std::string_view without_bom(std::string_view text) {
  return text.substr(text.starts_with("\xEF\xBB\xBF") ? 3 : 0);
}
/// "off", "none", "no" or "false", which all turn a setting off.
bool means_off(std::string_view text);
/// Decimal, or hexadecimal after "0x".
std::uint64_t parse_integer(std::string_view text);

/// "8 B", "64 KiB"; in bytes where a larger unit would round.
std::string format_size(std::uint64_t bytes);

/// "850 ns", "12.5 µs", "3.2 s".
std::string format_duration(Duration duration);
/// "1 packet", "2 packets".
std::string counted(std::uint64_t count, std::string_view noun);

std::string to_lower(std::string_view text);
std::string_view trim(std::string_view text);
/// The trimmed pieces between separators, empty ones included.
std::vector<std::string_view> split(std::string_view text, char separator);
/// Replaces control characters, so that text from a user or a peer cannot drive a terminal.
std::string printable(std::string_view text);

/// A cell of CSV that no spreadsheet takes for a formula.
std::string csv_text(std::string_view text);

/// Plain seconds as in perftest, or with a unit.
Duration parse_seconds(std::string_view text);

/// Returns `value`. Throws std::invalid_argument, which names it as `what`, if it is out of range.
std::uint64_t check_range(std::string_view what, std::uint64_t value, std::uint64_t least, std::uint64_t most);

}  // namespace uroce
