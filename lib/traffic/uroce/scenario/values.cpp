#include "values.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <numeric>

#include <uroce/settings/parsers.hpp>

namespace uroce::scenario {

std::string parse_name(std::string_view text) {
  if (text.empty() || text.size() > max_name_bytes)
    throw std::invalid_argument(fmt::format("give a name of 1 to {} bytes", max_name_bytes));
  return std::string(text);
}

Duration parse_time(std::string_view text) {
  const Duration time = parse_duration(text);
  if (time > std::chrono::days(30)) throw std::invalid_argument("give at most 30 days");
  return time;
}

Duration parse_length(std::string_view text) {
  const Duration length = parse_time(text);
  if (length == Duration{}) throw std::invalid_argument("give a time above 0");
  return length;
}

double parse_number(std::string_view text) {
  text = trim(text);
  double number = 0;
  const auto [rest, error] = std::from_chars(text.begin(), text.end(), number);
  if (error != std::errc() || rest != text.end() || !std::isfinite(number))
    throw std::invalid_argument(fmt::format("\"{}\" is not a plain number; write it like 0.95", printable(text)));
  return number;
}

flows::Sizes parse_sizes(std::string_view text, std::uint32_t largest) {
  const auto one_size = settings::size(0, largest);
  const std::size_t dots = text.find("..");
  if (dots == std::string_view::npos) return flows::Sizes(one_size(text));
  const std::uint32_t least = one_size(text.substr(0, dots));
  const std::uint32_t most = one_size(text.substr(dots + 2));
  if (least > most) throw std::invalid_argument("put the smaller size first");
  return flows::Sizes::between(least, most);
}

std::array<double, 4> parse_mix(std::string_view text) {
  std::array<double, 4> shares{};
  for (const std::string_view item : split(text, ',')) {
    const std::size_t colon = item.find_first_of(":=");
    std::string_view weight = colon == std::string_view::npos ? "1" : item.substr(colon + 1);
    if (weight.ends_with('%')) weight.remove_suffix(1);
    const double share = parse_number(weight);
    if (share < 0 || share > 1e9) throw std::invalid_argument("give weights from 0 to a billion");
    shares[settings::parse_choice(item.substr(0, colon),
                                  {flows::operation_names.begin(), flows::operation_names.end()})] += share;
  }
  const double sum = std::accumulate(shares.begin(), shares.end(), 0.0);
  if (sum == 0) throw std::invalid_argument("give one operation a weight above 0");
  for (double& share : shares) share /= sum;
  return shares;
}

}  // namespace uroce::scenario
