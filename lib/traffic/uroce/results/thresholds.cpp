#include "thresholds.hpp"

#include <fmt/format.h>

#include <uroce/settings/parsers.hpp>

#include "figures.hpp"
#include "formatting.hpp"

namespace uroce::results {
namespace {

using scenario::Threshold;

/// The parts of a run's summary that a threshold is about.
std::vector<const Json*> subjects_of(const Threshold& threshold, const Json& run) {
  if (!threshold.flow && !threshold.each) return {&run};
  std::vector<const Json*> subjects;
  for (const Json& entry : run[threshold.each ? "flows" : "groups"])
    if (!threshold.flow || entry["name"] == *threshold.flow) subjects.push_back(&entry);
  return subjects;
}

std::optional<double> number_in(const Json& subject, std::string_view metric) {
  const Json* figure = find_figure(subject, metric);
  if (figure == nullptr || !(figure->is_number() || figure->is_boolean())) return std::nullopt;
  return figure->is_boolean() ? static_cast<double>(figure->get<bool>()) : figure->get<double>();
}

/// How far inside its bounds a figure is.
double margin_of(double value, const Threshold& threshold) {
  return std::min(value - threshold.min.value_or(-HUGE_VAL), threshold.max.value_or(HUGE_VAL) - value);
}

/// Of several flows, the one nearest to failing.
std::optional<double> worst_value(const Threshold& threshold, const std::vector<Json>& runs, std::size_t run) {
  if (run >= runs.size()) return std::nullopt;
  std::optional<double> worst;
  for (const Json* subject : subjects_of(threshold, runs[run])) {
    const std::optional<double> value = number_in(*subject, threshold.metric);
    if (!value) return std::nullopt;
    if (!worst || margin_of(*value, threshold) < margin_of(*worst, threshold)) worst = value;
  }
  return worst;
}

/// In the summary of a run that has not begun, these are the keys whose values are still null.
void list_metrics(const Json& subject, const std::string& prefix, std::vector<std::string>& into) {
  static constexpr std::array no_figures{"series",   "settings",   "drops",           "error",     "name",
                                         "recovery", "source_qps", "destination_qps", "held_up_by"};
  for (const auto& item : subject.items()) {
    if (std::ranges::count(no_figures, item.key()) != 0) continue;
    if (item.value().is_object() || item.key() == "faults") list_metrics(item.value(), prefix + item.key() + '.', into);
    if (item.value().is_null() || item.value().is_number()) into.push_back(prefix + item.key());
  }
}

/// The same groups, with one flow each.
Json empty_summary(const scenario::Run& run) {
  scenario::Run sketch{.plan = run.plan};
  const auto repeats = std::ranges::unique(sketch.plan.flows, {}, &flows::Flow::group);
  sketch.plan.flows.erase(repeats.begin(), repeats.end());
  return summarise(sketch,
                   {.medium = "", .hosts = std::vector<std::optional<flows::HostResult>>(run.plan.hosts.size())});
}

}  // namespace

Json judge(const Threshold& threshold, const scenario::Scenario& scenario, const std::vector<Json>& runs) {
  std::optional<double> value = worst_value(threshold, runs, threshold.run);
  if (threshold.relative_to) {
    const double reference = worst_value(threshold, runs, *threshold.relative_to).value_or(0);
    value = value && reference != 0 ? std::optional(*value / reference) : std::nullopt;
  }
  Json verdict;
  verdict["origin"] = threshold.origin;
  verdict["variant"] = scenario.runs[threshold.run].name;
  verdict["flow"] = or_null(threshold.flow);
  verdict["each"] = threshold.each;
  verdict["metric"] = threshold.metric;
  verdict["relative_to"] = threshold.relative_to ? Json(scenario.runs[*threshold.relative_to].name) : Json();
  verdict["min"] = or_null(threshold.min);
  verdict["max"] = or_null(threshold.max);
  verdict["value"] = or_null(value);
  verdict["passed"] = value && margin_of(*value, threshold) >= 0;
  return verdict;
}

void check_metrics(const scenario::Scenario& scenario) {
  std::map<std::size_t, Json> summaries;
  for (const Threshold& threshold : scenario.thresholds) {
    if (!summaries.contains(threshold.run)) summaries[threshold.run] = empty_summary(scenario.runs[threshold.run]);
    for (const Json* subject : subjects_of(threshold, summaries[threshold.run])) {
      std::vector<std::string> metrics;
      list_metrics(*subject, "", metrics);
      if (std::ranges::count(metrics, threshold.metric) != 0) continue;
      std::string whose = threshold.flow ? '"' + *threshold.flow + '"' : "a whole run";
      if (threshold.each) whose = "a single flow";
      throw std::invalid_argument(fmt::format(R"({}: "metric" in [[threshold]]: {} has no figure "{}"{})",
                                              threshold.origin, whose, threshold.metric,
                                              settings::suggest(threshold.metric, {metrics.begin(), metrics.end()})));
    }
  }
}

}  // namespace uroce::results
