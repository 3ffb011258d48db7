#include "formatting.hpp"

#include <fmt/format.h>

#include <cmath>

namespace uroce::results {

std::string to_text(const Json& value) {
  if (value.is_null()) return "-";
  if (value.is_string()) return value;
  if (!value.is_number_float()) return value.dump();
  const double number = value;
  if (number == 0 || std::abs(number) >= 1000) return fmt::format("{:.0f}", number);
  return fmt::format("{:.{}f}", number, std::min(3 - static_cast<int>(std::floor(std::log10(std::abs(number)))), 6));
}

/// Quotes alone do not stop a spreadsheet from taking text for a formula; an apostrophe before it does.
std::string format_time(double microseconds) {
  if (microseconds >= 1e6) return fmt::format("{:.4g} s", microseconds / 1e6);
  return microseconds >= 1e3 ? fmt::format("{:.4g} ms", microseconds / 1e3) : fmt::format("{:.4g} µs", microseconds);
}

}  // namespace uroce::results
