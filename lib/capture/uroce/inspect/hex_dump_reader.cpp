#include "hex_dump_reader.hpp"

#include <fmt/format.h>

#include <charconv>
#include <optional>
#include <stdexcept>

#include <uroce/base/text.hpp>
#include <uroce/wire/ethernet.hpp>

#include "hex_words.hpp"

namespace uroce::inspect {
namespace {

constexpr std::size_t usual_dump_line_bytes = 16;
constexpr std::size_t longest_dump_line_bytes = 256;

struct DumpLine {
  std::size_t offset = 0;
  std::string_view rest{};
};

std::optional<DumpLine> split_offset(std::string_view line) {
  std::string_view digits = hex::without_0x(hex::take_word(line));
  const bool has_colon = digits.ends_with(':');
  if (has_colon) digits.remove_suffix(1);
  if (digits.size() < 4 || digits.size() > 8 || !hex::is_digits(digits)) return std::nullopt;
  // With no colon, only the narrower words after it tell an offset from data.
  std::string_view rest = line;
  const std::string_view first = hex::take_word(rest);
  if (!hex::is_bytes(first) || (!has_colon && first.size() != 2)) return std::nullopt;
  DumpLine split{.rest = line.substr(first.data() - line.data())};
  std::from_chars(digits.begin(), digits.end(), split.offset, 16);
  return split;
}

/// Spaces are left out on both sides, since pasting does not keep them.
bool is_text_column_of(Bytes bytes, std::string_view column) {
  for (const std::uint8_t byte : bytes) {
    if (byte == ' ') continue;
    column = trim(column);
    const char shown = byte > ' ' && byte < 0x7F ? static_cast<char>(byte) : '.';
    if (shown == '.' && column.starts_with("·"))
      column.remove_prefix(std::string_view("·").size());
    else if (column.starts_with(shown))
      column.remove_prefix(1);
    else
      return false;
  }
  return trim(column).empty();
}

/// Takes the bytes off `line`, and leaves the text column.
std::vector<std::uint8_t> take_dump_bytes(std::string_view& line, bool may_have_text) {
  std::vector<std::uint8_t> bytes;
  std::size_t word_digits = 0;
  while (!line.empty() && bytes.size() <= longest_dump_line_bytes) {
    std::string_view rest = line;
    const std::string_view word = hex::take_word(rest);
    const std::size_t gap = word.data() - line.data();
    const bool between_halves = gap == 2 && word_digits == 2 && bytes.size() == usual_dump_line_bytes / 2;
    if (gap >= 2 && !between_halves) return bytes;
    if (word_digits == 0) word_digits = word.size();
    if (!hex::is_bytes(word) || word.size() > word_digits) {
      if (bytes.size() == usual_dump_line_bytes) return bytes;
      throw std::invalid_argument(fmt::format("\"{}\" is not bytes in hex", printable(word.substr(0, 32))));
    }
    hex::append_bytes(word, bytes);
    line = rest;
    if (may_have_text && is_text_column_of(bytes, line)) return bytes;
  }
  if (!line.empty())
    throw std::invalid_argument(fmt::format("a line of a dump holds {} bytes at most", longest_dump_line_bytes));
  return bytes;
}

/// "12:34:56.789012", or seconds since the epoch.
std::optional<Time> tcpdump_stamp(std::string_view word) {
  const std::size_t point = word.find('.');
  if (point == std::string_view::npos || word.size() > 24) return std::nullopt;
  std::string fraction(word.substr(point + 1));
  fraction.resize(9, '0');
  const auto number = [](std::string_view digits) -> std::optional<std::int64_t> {
    std::uint32_t value = 0;
    const auto [end, error] = std::from_chars(digits.begin(), digits.end(), value);
    return error == std::errc() && end == digits.end() ? std::optional<std::int64_t>(value) : std::nullopt;
  };
  std::int64_t seconds = 0;
  for (const std::string_view part : split(word.substr(0, point), ':')) {
    const std::optional<std::int64_t> value = number(part);
    if (!value || seconds * 60 + *value > UINT32_MAX) return std::nullopt;
    seconds = seconds * 60 + *value;
  }
  const std::optional<std::int64_t> nanoseconds = number(fraction);
  return nanoseconds ? std::optional(std::chrono::seconds(seconds) + Duration(*nanoseconds)) : std::nullopt;
}

}  // namespace

bool HexDumpReader::has_offset(std::string_view line) { return split_offset(line).has_value(); }

void HexDumpReader::read(std::string_view line) {
  std::optional<DumpLine> split = split_offset(line);
  if (!split) {
    read_other_line(line);
    return;
  }
  if (skipping_) return;
  if (split->offset == 0) {
    frames_.push_back({.time = time_});
    repeating_ = false;
  }
  move_to(split->offset);
  previous_line_ = take_dump_bytes(split->rest, split->offset == 0 || has_text_column_);
  if (split->offset == 0) has_text_column_ = !split->rest.empty();
  frames_.back().bytes.insert(frames_.back().bytes.end(), previous_line_.begin(), previous_line_.end());
}

void HexDumpReader::read_other_line(std::string_view line) {
  if (line == "*") {
    repeating_ = true;
  } else if (line.empty() || line.ends_with(" bytes):")) {
    skipping_ = !line.empty() && !line.starts_with("Frame") && !line.starts_with("Packet");
  } else if (repeating_ && line.size() <= 8 && hex::is_digits(line)) {
    move_to(std::stoul(std::string(line), nullptr, 16));
  } else if (line.size() >= 2 * wire::ethernet_bytes && hex::is_bytes(line)) {
    throw std::invalid_argument("this line has no offset, and others have; keep to one form");
  } else if (const std::optional<Time> stamp = tcpdump_stamp(hex::take_word(line))) {
    time_ = *stamp;
  }
}

void HexDumpReader::move_to(std::size_t offset) {
  if (frames_.empty())
    throw std::invalid_argument(fmt::format("the dump starts at offset {:#x}; give it from its first line", offset));
  std::vector<std::uint8_t>& bytes = frames_.back().bytes;
  while (repeating_ && bytes.size() < std::min(offset, max_hex_frame_bytes))
    bytes.insert(bytes.end(), previous_line_.begin(), previous_line_.end());
  repeating_ = false;
  if (offset != bytes.size())
    throw std::invalid_argument(
        fmt::format("the offset is {:#x}, but {:#x} bytes came before it; a line is missing, repeated or damaged",
                    offset, bytes.size()));
}

}  // namespace uroce::inspect
