#pragma once

#include <algorithm>
#include <cstdint>
#include <string_view>
#include <vector>

// What the two forms of hex text have in common.
namespace uroce::inspect::hex {

inline constexpr std::string_view blanks = " \t";

/// -1 for any other character.
constexpr int digit_value(char digit) {
  if (digit >= '0' && digit <= '9') return digit - '0';
  const int letter = digit | 0x20;
  return letter >= 'a' && letter <= 'f' ? letter - 'a' + 10 : -1;
}

inline bool is_digits(std::string_view word) {
  return !word.empty() && std::ranges::all_of(word, [](char digit) { return digit_value(digit) >= 0; });
}

inline bool is_bytes(std::string_view word) { return word.size() % 2 == 0 && is_digits(word); }

/// `word` must pass `is_bytes`.
inline void append_bytes(std::string_view word, std::vector<std::uint8_t>& bytes) {
  for (std::size_t at = 0; at < word.size(); at += 2)
    bytes.push_back(digit_value(word[at]) * 16 + digit_value(word[at + 1]));
}

inline std::string_view without_0x(std::string_view word) {
  return word.starts_with("0x") || word.starts_with("0X") ? word.substr(2) : word;
}

/// Takes the next word off `text`. It is empty at the end.
inline std::string_view take_word(std::string_view& text, std::string_view separators = blanks) {
  text.remove_prefix(std::min(text.find_first_not_of(separators), text.size()));
  const std::string_view word = text.substr(0, text.find_first_of(separators));
  text.remove_prefix(word.size());
  return word;
}

}  // namespace uroce::inspect::hex
