#pragma once

#include <algorithm>
#include <string>

#include <uroce/base/text.hpp>

namespace uroce {

inline constexpr std::size_t text_width = 80;

/// Of UTF-8 text, in characters.
inline std::size_t width_of(std::string_view text) {
  return std::ranges::count_if(text, [](char byte) { return (byte & 0xC0) != 0x80; });
}

/// Whole lines. The first starts with `lead`, and the others with `margin`, which is filled up to the same width.
inline std::string wrapped(std::string_view text, std::string_view lead = "", std::string_view margin = "") {
  const std::size_t indent = width_of(lead);
  std::string lines(lead);
  std::size_t column = indent;
  for (const std::string_view next : split(text, ' ')) {
    if (column > indent && column + 1 + width_of(next) > text_width) {
      lines.append("\n").append(margin).append(indent - width_of(margin), ' ');
      column = indent;
    } else if (column > indent) {
      lines += ' ';
      ++column;
    }
    lines += next;
    column += width_of(next);
  }
  return lines + '\n';
}

}  // namespace uroce
