#pragma once

#include <sstream>
#include <string>
#include <string_view>
#include <utility>

namespace uroce {

/// In place of fmt::join, in which GCC 12 sees an overflow at -O3.
std::string joined(const auto& items, std::string_view separator = ", ") {
  std::ostringstream text;
  for (std::string_view before; const auto& item : items) text << std::exchange(before, separator) << item;
  return text.str();
}

}  // namespace uroce
