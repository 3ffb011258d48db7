#pragma once

#include <nlohmann/json.hpp>

#include <charconv>

#include <uroce/base/text.hpp>
#include <uroce/results/report.hpp>

// Finding a report's values, and writing them.
namespace uroce::results {

/// Text as it is, a count in full, any other number to four digits, and "-" for what is not known.
std::string to_text(const Json& value);
std::string format_time(double microseconds);

// Parts of `report_lines`.
void add_slowdown_lines(std::vector<std::string>& lines, const std::vector<const Json*>& runs);
void add_diagnosis_lines(std::vector<std::string>& lines, const std::vector<const Json*>& runs);

/// `metric` is like "latency_us.p99" or "faults.0.applied". Null if there is no such key.
template <typename AnyJson>
const AnyJson* find_figure(const AnyJson& subject, std::string_view metric) {
  const AnyJson* figure = &subject;
  for (const std::string_view part : split(metric, '.')) {
    if (figure->is_array()) {
      std::size_t index = figure->size();
      std::from_chars(part.begin(), part.end(), index);
      if (index >= figure->size()) return nullptr;
      figure = &(*figure)[index];
      continue;
    }
    const auto found = figure->find(std::string(part));
    if (found == figure->end()) return nullptr;
    figure = &*found;
  }
  return figure;
}

}  // namespace uroce::results
