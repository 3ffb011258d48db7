#include <fmt/format.h>

#include <uroce/results/formatting.hpp>
#include <uroce/results/text_table.hpp>

#include "comparison.hpp"

namespace uroce::views {
namespace {

constexpr std::size_t most_rows_of_totals = 100;
constexpr std::size_t most_rows_of_flows = 20;
constexpr std::size_t most_note_lines = 10;

results::TextTable::Row change_row(const Json& change) {
  using results::to_text;
  static const std::map<std::string, std::string> words{
      {"unknown", "UNKNOWN"}, {"worse", "WORSE"}, {"within", "within"}, {"better", "better"}};
  const auto figure = [&](const char* key) {
    const Json& value = change[key];
    const bool is_whole = value.is_number() && value == std::floor(value.get<double>());
    return is_whole ? fmt::format("{:.15g}", value.get<double>()) : to_text(value);
  };
  const Json& percent = change["change_percent"];
  return {words.at(change["verdict"]),
          to_text(change["run"]),
          to_text(change["scope"]) + ' ' + to_text(change["name"]),
          to_text(change["metric"]),
          figure("old"),
          figure("new"),
          percent.is_null() ? "-" : fmt::format("{:+.2f}%", percent.get<double>()),
          to_text(change["tolerance"])};
}

void add_changes(std::vector<std::string>& lines, const Json& comparison) {
  results::TextTable table({"Drift", "Run", "Of", "Figure", "Old", "New", "Change", "Tolerance"}, 4);
  std::size_t totals = 0;
  std::size_t flows = 0;
  std::size_t left_out = comparison["changed_figures"];
  for (const Json& change : comparison["changes"]) {
    if (change["scope"] == "flow" ? ++flows > most_rows_of_flows : ++totals > most_rows_of_totals) continue;
    table.add(change_row(change));
    --left_out;
  }
  table.append_to(lines);
  if (left_out != 0) lines.push_back(fmt::format("and {} more changes; see --json", left_out));
}

void add_notes(std::vector<std::string>& lines, std::string_view heading, const Json& notes) {
  if (!notes.empty()) lines.emplace_back();
  for (std::size_t index = 0; index < std::min(notes.size(), most_note_lines); ++index)
    lines.push_back(fmt::format("{}: {}", heading, results::to_text(notes[index])));
  if (notes.size() > most_note_lines) lines.push_back(fmt::format("{}: more; see --json", heading));
}

}  // namespace

std::vector<std::string> comparison_lines(const Json& comparison) {
  using results::to_text;
  std::vector<std::string> lines{
      fmt::format("{} against the baseline {}", to_text(comparison["new"]), to_text(comparison["old"]))};
  add_notes(lines, "Differs", comparison["differences"]);
  add_changes(lines, comparison);
  add_notes(lines, "Failed", comparison["problems"]);
  lines.emplace_back();
  lines.push_back(fmt::format("{}: of {} figures, {} changed and {} failed",
                              comparison["ok"] == true ? "Passed" : "FAILED", to_text(comparison["compared_figures"]),
                              to_text(comparison["changed_figures"]), to_text(comparison["failed_figures"])));
  for (std::string& line : lines) line = printable(line);
  return lines;
}

}  // namespace uroce::views
