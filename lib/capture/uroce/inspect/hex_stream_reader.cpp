#include "hex_stream_reader.hpp"

#include <fmt/format.h>

#include <charconv>
#include <stdexcept>

#include <uroce/base/text.hpp>

#include "hex_words.hpp"
#include "link_guess.hpp"

namespace uroce::inspect {
namespace {

/// Ethernet, IPv4 and UDP headers. A shorter line is no frame by itself.
constexpr std::size_t shortest_frame_line = 42;

/// Without comments, a `$readmemh` address, and what surrounds the numbers of an array.
std::string_view digits_of_line(std::string_view line) {
  for (const std::string_view comment : {"//", "/*", "#"}) line = line.substr(0, line.find(comment));
  if (line.starts_with('@')) hex::take_word(line);
  if (const std::size_t equals = line.find('='); equals != std::string_view::npos) {
    line = trim(line.substr(equals + 1));
    if (line.find_first_of("{[\"'") == std::string_view::npos) return {};  // xxd -i ends with the length
  }
  if (line.starts_with("b'") || line.starts_with("b\"")) line.remove_prefix(1);
  return line;
}

/// From "// frame 1: 74 bytes", or 0.
std::size_t stated_frame_size(std::string_view comment) {
  if (!comment.starts_with("// frame ")) return 0;
  comment.remove_prefix(comment.find(':') + 1);
  const std::string_view number = hex::take_word(comment);
  std::size_t size = 0;
  if (hex::take_word(comment).starts_with("bytes")) std::from_chars(number.begin(), number.end(), size);
  return size;
}

}  // namespace

std::vector<std::uint8_t> parse_hex_bytes(std::string_view text) {
  static constexpr std::string_view separators = " \t,:;-_\\\"'{}[]";
  std::vector<std::uint8_t> bytes;
  for (std::string_view word; !(word = hex::take_word(text, separators)).empty();) {
    const std::string_view digits = word.starts_with('x') ? word.substr(1) : hex::without_0x(word);
    if (!hex::is_digits(digits))
      throw std::invalid_argument(fmt::format("\"{}\" is not hex", printable(word.substr(0, 32))));
    if (digits.size() == 1 && word.size() > 1)
      bytes.push_back(hex::digit_value(digits[0]));
    else if (digits.size() % 2 == 0)
      hex::append_bytes(digits, bytes);
    else
      throw std::invalid_argument(fmt::format("\"{}{}\" has an odd number of digits, and a byte takes two",
                                              word.substr(0, 32), word.size() > 32 ? "..." : ""));
  }
  return bytes;
}

void HexStreamReader::read(std::string_view line) {
  std::vector<std::uint8_t> bytes = parse_hex_bytes(digits_of_line(line));
  if (bytes.empty()) {
    if (line.starts_with('@')) return;
    end_block();
    stated_size_ = stated_frame_size(line);
    low_byte_first_ = line.find(low_byte_first_remark) != std::string_view::npos;
    return;
  }
  if (low_byte_first_) std::ranges::reverse(bytes);
  line_starts_.push_back(block_.size());
  block_.insert(block_.end(), bytes.begin(), bytes.end());
}

bool HexStreamReader::starts_frame(std::size_t line, std::size_t first_line) const {
  const std::size_t so_far = line_starts_[line] - line_starts_[first_line];
  const bool is_complete = so_far >= guess_frame_size(from_line(first_line));
  const bool has_headers = guess_link_header(from_line(line)).has_value();
  const std::size_t line_end = line + 1 < line_starts_.size() ? line_starts_[line + 1] : block_.size();
  const bool a_frame_a_line =
      line == first_line + 1 && std::min(so_far, line_end - line_starts_[line]) >= shortest_frame_line;
  return a_frame_a_line ? is_complete || has_headers : is_complete && has_headers;
}

void HexStreamReader::end_block() {
  if (block_.empty()) return;
  std::size_t first_line = 0;
  for (std::size_t line = 1; stated_size_ == 0 && line < line_starts_.size(); ++line) {
    if (!starts_frame(line, first_line)) continue;
    frames_.push_back({{block_.begin() + line_starts_[first_line], block_.begin() + line_starts_[line]}});
    first_line = line;
  }
  // The last word of a wide memory is filled up with zeros.
  if (stated_size_ != 0) block_.resize(std::min(block_.size(), stated_size_));
  frames_.push_back({{block_.begin() + line_starts_[first_line], block_.end()}});
  block_.clear();
  line_starts_.clear();
}

}  // namespace uroce::inspect
