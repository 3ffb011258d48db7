#include "metrics.hpp"

#include <fmt/format.h>

#include <charconv>
#include <cmath>
#include <map>

#include <uroce/settings/parsers.hpp>

namespace uroce::views {
namespace {

constexpr Tolerance default_tolerance{5, true};

std::optional<Tolerance> parse_tolerance(std::string_view text, bool is_for_one_metric) {
  if (to_lower(text) == "off") return std::nullopt;
  Tolerance tolerance{.is_percentage = text.ends_with('%')};
  const std::string_view number = trim(text.substr(0, text.size() - (tolerance.is_percentage ? 1 : 0)));
  const auto [end, error] = std::from_chars(number.data(), number.data() + number.size(), tolerance.amount);
  if (error != std::errc() || end != number.data() + number.size() || !std::isfinite(tolerance.amount) ||
      tolerance.amount < 0 || !(tolerance.is_percentage || is_for_one_metric))
    throw std::invalid_argument(fmt::format(
        "--tolerance: \"{}\" is not a tolerance; write it like 10%, latency_us.p99=20%, cnps=50 or jitter_us=off",
        printable(text)));
  return tolerance;
}

std::string_view metric_named_in(std::string_view text) {
  return text.find('=') == std::string_view::npos ? "" : trim(text.substr(0, text.find('=')));
}

void set_for_metric(Tolerances& tolerances, std::string_view name, std::optional<Tolerance> tolerance) {
  std::vector<std::string_view> others;
  for (std::size_t index = 0; index < metrics.size(); ++index) {
    const std::string_view key = metrics[index].key;
    if (key == name || key.substr(0, key.find('.')) == name)
      tolerances[index] = tolerance;
    else
      others.push_back(key);
  }
  if (others.size() == metrics.size())
    throw std::invalid_argument(
        fmt::format("--tolerance: no figure \"{}\" is compared{}", printable(name), settings::suggest(name, others)));
}

void set_for_all(Tolerances& tolerances, std::optional<Tolerance> tolerance) {
  tolerances.fill(tolerance);
  set_for_metric(tolerances, "verified", Tolerance{});
  // It varies even between two simulations with one seed.
  set_for_metric(tolerances, "cpu_seconds", std::nullopt);
}

}  // namespace

Tolerances parse_tolerances(const std::vector<std::string>& texts) {
  Tolerances tolerances;
  set_for_all(tolerances, default_tolerance);
  // The more exact name wins, in whatever order they were given.
  std::multimap<std::size_t, std::string_view> by_name_length;
  for (const std::string& text : texts) by_name_length.emplace(metric_named_in(text).size(), text);
  for (const auto& [length, text] : by_name_length) {
    if (const std::string_view name = metric_named_in(text); name.empty())
      set_for_all(tolerances, parse_tolerance(trim(text), false));
    else
      set_for_metric(tolerances, name, parse_tolerance(trim(text.substr(text.find('=') + 1)), true));
  }
  return tolerances;
}

}  // namespace uroce::views
