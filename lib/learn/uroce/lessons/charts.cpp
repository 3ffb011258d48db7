#include "charts.hpp"

#include <fmt/format.h>

#include <cmath>

#include <uroce/base/wrapped.hpp>

namespace uroce::lessons {
namespace {

using Series = Plot::Series;

constexpr std::size_t max_series = 16;
constexpr std::size_t plot_rows = 8;
constexpr std::size_t plot_columns = 64;
constexpr double bar_columns = 40;

/// Facts hold nanoseconds and bits per second.
std::pair<std::string_view, double> unit_of(std::string_view fact) {
  if (fact == "time" || fact == "elapsed" || fact == "wait" || fact == "fastest") return {"µs", 1e3};
  return fact == "rate" ? std::pair<std::string_view, double>("Gb/s", 1e9) : std::pair<std::string_view, double>("", 1);
}

std::string amount_text(double amount) {
  return amount >= 1000 ? fmt::format("{:.0f}", amount) : fmt::format("{:.4g}", amount);
}

std::string bars_text(const Plot& plot) {
  std::size_t width = 0;
  double most = 1e-9;
  for (const Series& series : plot.series) {
    width = std::max(width, width_of(series.label));
    most = std::max(most, series.points.front().second);
  }
  std::string text;
  for (const Series& series : plot.series) {
    const double amount = series.points.front().second;
    const std::string bar(static_cast<std::size_t>(std::ceil(bar_columns * amount / most)), '#');
    text += fmt::format("  {:>{}} |{} {}\n", series.label, width, bar, amount_text(amount));
  }
  return text;
}

std::string curves_text(const Plot& plot) {
  constexpr std::string_view marks = "*ox+#@%&";
  double end = 1e-9;
  double top = 1e-9;
  for (const Series& series : plot.series)
    for (const auto& [time, value] : series.points) {
      end = std::max(end, time);
      top = std::max(top, value);
    }
  std::vector<std::string> rows(plot_rows, std::string(plot_columns, ' '));
  std::string legend;
  for (std::size_t index = 0; index < plot.series.size(); ++index) {
    const char mark = marks[index % marks.size()];
    legend += fmt::format("  {} {}", mark, plot.series[index].label);
    for (const auto& [time, value] : plot.series[index].points)
      rows.at(std::lround((plot_rows - 1) * (1 - value / top))).at(std::lround((plot_columns - 1) * time / end)) = mark;
  }
  std::string text;
  for (std::size_t row = 0; row < plot_rows; ++row) {
    const std::string lowest = row + 1 == plot_rows ? "0" : "";
    text += fmt::format("{:>10} |{}\n", row == 0 ? amount_text(top) : lowest,
                        rows[row].substr(0, rows[row].find_last_not_of(' ') + 1));
  }
  text += fmt::format("{:>12}0{:>{}} µs\n", "", amount_text(end), plot_columns - 4);
  return plot.series.size() > 1 ? fmt::format("{}{:>10}{}\n", text, "", legend) : text;
}

/// Adds one step's events to a plot.
struct StepPlotter {
  void take(const Facts& facts) {
    const Chart& chart = plot.chart;
    if (!chart.selector.matches(facts)) return;
    const std::string group(chart.by == "step" ? label : text_of(facts, chart.by));
    const double time = to_seconds(std::max(Time(number_of(facts, "time")), start) - start) * 1e6;
    if (chart.facts.empty()) add(group, time, 1);
    for (const std::string_view fact : chart.facts) {
      if (!facts.contains(fact)) continue;
      std::uint64_t value = number_of(facts, fact);
      // PSNs count from the step's first, so that two connections can be compared.
      if (fact == "psn") value = std::max(0, Psn(value) - Psn(first_psn.emplace(first_psn.value_or(value))));
      const std::string both = group.empty() ? std::string(fact) : fmt::format("{}: {}", group, fact);
      add(chart.facts.size() > 1 || group.empty() ? both : group, time,
          static_cast<double>(value) / unit_of(fact).second);
    }
  }

  void add(const std::string& name, double time, double value) const {
    auto found = std::ranges::find(plot.series, name, &Series::label);
    if (found == plot.series.end() && plot.series.size() == max_series) return;
    if (found == plot.series.end()) found = plot.series.insert(found, {name});
    if (plot.chart.type == Chart::Type::bars && !found->points.empty())
      found->points.front().second += value;
    else
      found->points.emplace_back(time, value);
  }

  Plot& plot;
  std::string_view label;
  Time start;
  std::optional<std::uint64_t> first_psn{};
};

}  // namespace

Plot::Plot(const Chart& described, const Lesson& lesson, const Transcript& transcript)
    : chart(described), unit(unit_of(chart.facts.empty() ? "" : chart.facts.front()).first) {
  for (std::size_t index = 0; index < transcript.steps.size(); ++index) {
    const StepRecord& record = transcript.steps[index];
    if (record.is_set_up) continue;
    StepPlotter plotter{*this, lesson.steps[index].label, record.start};
    for (const Event& event : record.events) plotter.take(event.facts);
    for (const Facts& sample : record.samples) plotter.take(sample);
    plotter.take(record.totals);
  }
}

std::string Plot::text() const {
  if (series.empty()) return "";
  return '\n' + wrapped(unit.empty() ? chart.title : fmt::format("{}, in {}", chart.title, unit)) +
         (chart.type == Chart::Type::bars ? bars_text(*this) : curves_text(*this));
}

Json Plot::json() const {
  Json object{{"title", chart.title},
              {"type", Chart::type_names.at(static_cast<std::size_t>(chart.type))},
              {"unit", unit},
              {"series", Json::array()}};
  for (const Series& one : series) object["series"].push_back({{"label", one.label}, {"points", one.points}});
  return object;
}

}  // namespace uroce::lessons
