#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <uroce/base/text.hpp>

// Parsers of one value, for files and command lines alike. They throw std::invalid_argument.
namespace uroce::settings {

/// `; did you mean "rkey"?`, with the other choices if it is not a near miss.
std::string suggest(std::string_view typed, const std::vector<std::string_view>& choices);
/// The position of `text` among `choices`, in any letter case.
std::size_t parse_choice(std::string_view text, const std::vector<std::string_view>& choices);

/// A CPU, or a range of them such as "2-5".
std::vector<unsigned> parse_cpu_range(std::string_view text);
/// The words between spaces.
std::vector<std::string> words_in(std::string_view text);

inline auto integer(std::uint64_t least, std::uint64_t most) {
  return [=](std::string_view text) { return check_range("it", parse_integer(text), least, most); };
}

inline auto size(std::uint64_t least, std::uint64_t most) {
  return [=](std::string_view text) { return check_range("the size", parse_size(text), least, most); };
}

inline auto choice(std::vector<std::string_view> choices) {
  return [choices = std::move(choices)](std::string_view text) { return parse_choice(text, choices); };
}

inline std::string plain_text(std::string_view text) { return std::string(text); }
inline bool parse_flag(std::string_view text) {
  return parse_choice(text, {"false", "true", "no", "yes", "off", "on", "0", "1"}) % 2 == 1;
}

}  // namespace uroce::settings
