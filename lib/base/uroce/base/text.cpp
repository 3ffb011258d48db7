#include "text.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <charconv>
#include <cmath>
#include <optional>
#include <ranges>
#include <stdexcept>

namespace uroce {
namespace {

struct Quantity {
  double number;
  std::string unit;
};

std::optional<Quantity> split_quantity(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || !std::isfinite(number) || std::signbit(number)) return std::nullopt;
  return Quantity{number, to_lower(trim({rest, text.end()}))};
}

/// Takes a leading k, m, g or t off `unit`.
double take_multiple(std::string& unit, double base) {
  const auto power = unit.empty() ? std::string_view::npos : std::string_view("kmgt").find(unit.front());
  if (power == std::string_view::npos) return 1;
  unit.erase(0, 1);
  return std::pow(base, power + 1);
}

bool is_one_of(std::string_view text, std::initializer_list<std::string_view> choices) {
  return std::ranges::find(choices, text) != choices.end();
}

[[noreturn]] void refuse(std::string_view text, std::string_view kind, std::string_view examples) {
  throw std::invalid_argument(fmt::format("\"{}\" is not {}; write it like {}", printable(text), kind, examples));
}

}  // namespace

std::uint64_t parse_size(std::string_view text) {
  if (to_lower(trim(text)).starts_with("0x")) return parse_integer(text);
  if (auto quantity = split_quantity(text)) {
    const double multiple = take_multiple(quantity->unit, 1024);
    const double bytes = quantity->number * multiple;
    const bool known_unit =
        is_one_of(quantity->unit, {"", "b"}) || (multiple > 1 && is_one_of(quantity->unit, {"i", "ib"}));
    if (known_unit && bytes == std::floor(bytes) && bytes < 0x1p53) return static_cast<std::uint64_t>(bytes);
  }
  refuse(text, "a whole number of bytes", "4096, 4k or 4KiB");
}

double parse_rate(std::string_view text) {
  if (text.find('B') != std::string_view::npos && to_lower(text).find("bit") == std::string::npos)
    refuse(text, "clearly in bits, since B may mean bytes", "650Mbps or 65Gb/s");
  if (auto quantity = split_quantity(text)) {
    const double rate = quantity->number * take_multiple(quantity->unit, 1000);
    const bool has_unit = rate != quantity->number || !quantity->unit.empty();
    if (has_unit && is_one_of(quantity->unit, {"", "b", "bps", "b/s", "bit", "bit/s"}) && rate >= 1 && rate <= 1e15)
      return rate;
  }
  refuse(text, "a rate with a unit", "650Mbps or 65Gb/s");
}

Duration parse_duration(std::string_view text) {
  static constexpr std::array<std::pair<std::string_view, double>, 6> units{
      {{"ns", 1e-9}, {"us", 1e-6}, {"µs", 1e-6}, {"ms", 1e-3}, {"s", 1}, {"min", 60}}};
  if (const auto quantity = split_quantity(text)) {
    if (quantity->number == 0 && quantity->unit.empty()) return {};
    for (const auto& [unit, seconds] : units)
      if (quantity->unit == unit && quantity->number * seconds < 1e9) return from_seconds(quantity->number * seconds);
  }
  refuse(text, "a time with a unit", "250us, 10ms or 2s");
}

double parse_probability(std::string_view text) {
  if (const auto quantity = split_quantity(text); quantity && is_one_of(quantity->unit, {"", "%"})) {
    const double share = quantity->number / (quantity->unit.empty() ? 1 : 100);
    if (share <= 1) return share;
  }
  if (const std::size_t slash = text.find('/'); slash != std::string_view::npos) {
    const std::uint64_t part = parse_integer(text.substr(0, slash));
    const std::uint64_t whole = parse_integer(text.substr(slash + 1));
    if (whole != 0 && part <= whole) return static_cast<double>(part) / static_cast<double>(whole);
  }
  refuse(text, "a probability or share from 0 to 1", "0.05 or 5%");
}

bool means_off(std::string_view text) { return is_one_of(to_lower(trim(text)), {"off", "none", "no", "false"}); }

std::uint64_t parse_integer(std::string_view text) {
  const std::string lower = to_lower(trim(text));
  const bool hex = lower.starts_with("0x");
  const char* end = lower.data() + lower.size();
  std::uint64_t value = 0;
  const auto [rest, error] = std::from_chars(lower.data() + (hex ? 2 : 0), end, value, hex ? 16 : 10);
  if (error != std::errc() || rest != end) refuse(text, "a whole number", "256 or 0x100");
  return value;
}

std::string format_size(std::uint64_t bytes) {
  static constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  std::size_t unit = 0;
  for (; bytes != 0 && bytes % 1024 == 0 && unit + 1 < units.size(); ++unit) bytes /= 1024;
  return fmt::format("{} {}", bytes, units[unit]);
}

std::string format_duration(Duration duration) {
  const auto nanoseconds = static_cast<double>(duration.count());
  if (nanoseconds < 1e3) return fmt::format("{} ns", duration.count());
  if (nanoseconds < 1e6) return fmt::format("{:.4g} µs", nanoseconds / 1e3);
  return nanoseconds < 1e9 ? fmt::format("{:.5g} ms", nanoseconds / 1e6) : fmt::format("{:.6g} s", nanoseconds / 1e9);
}

std::string counted(std::uint64_t count, std::string_view noun) {
  return fmt::format("{} {}{}", count, noun, count == 1 ? "" : "s");
}

std::string to_lower(std::string_view text) {
  std::string lower(text);
  std::ranges::transform(lower, lower.begin(), [](unsigned char letter) { return std::tolower(letter); });
  return lower;
}

std::string_view trim(std::string_view text) {
  constexpr std::string_view spaces = " \t\r\n";
  text.remove_prefix(std::min(text.find_first_not_of(spaces), text.size()));
  return text.substr(0, text.find_last_not_of(spaces) + 1);
}

std::vector<std::string_view> split(std::string_view text, char separator) {
  std::vector<std::string_view> pieces;
  for (const auto piece : std::views::split(text, separator)) pieces.push_back(trim({piece.begin(), piece.end()}));
  if (pieces.empty()) pieces.emplace_back();
  return pieces;
}

std::string printable(std::string_view text) {
  std::string safe;
  for (const char letter : text) {
    const auto code = static_cast<unsigned char>(letter);
    if (safe.ends_with('\xC2') && code >= 0x80 && code < 0xA0)
      safe.back() = '?';  // a C1 control takes two bytes in UTF-8
    else
      safe += code < 0x20 || code == 0x7F ? '?' : letter;
  }
  return safe;
}

Duration parse_seconds(std::string_view text) {
  text = trim(text);
  const bool is_plain = !text.empty() && std::isdigit(static_cast<unsigned char>(text.back())) != 0;
  return parse_duration(std::string(text) + (is_plain ? "s" : ""));
}

std::uint64_t check_range(std::string_view what, std::uint64_t value, std::uint64_t least, std::uint64_t most) {
  if (value < least || value > most)
    throw std::invalid_argument(fmt::format("{} is {}, but must be from {} to {}", what, value, least, most));
  return value;
}

std::string csv_text(std::string_view text) {
  const bool could_be_formula = text.find_first_of("=+-@\t\r\n") == text.find_first_not_of(' ') && !trim(text).empty();
  std::string cell = could_be_formula ? "\"'" : "\"";
  for (const char letter : text) cell.append(letter == '"' ? 2 : 1, letter);
  return cell + '"';
}

}  // namespace uroce
