#include <fmt/format.h>

#include "keys.hpp"
#include "values.hpp"

namespace uroce::scenario {
namespace {

constexpr std::size_t max_thresholds = 256;

/// Of two labels on one axis, either will do.
bool is_selected(const Variants::Point& point, const Variants::Selection& selection) {
  return std::ranges::all_of(selection, [&](const auto& wanted) {
    return std::ranges::count(selection, std::pair(wanted.first, point[wanted.first])) != 0;
  });
}

Threshold read_bounds(const settings::TableReader& table) {
  Threshold threshold{.origin = table.origin("metric"),
                      .metric = table.require("metric", parse_name, "\"goodput_gbps\""),
                      .flow = table.get("flow", parse_name),
                      .each = table.get("each", settings::parse_flag).value_or(false),
                      .min = table.get("min", parse_number),
                      .max = table.get("max", parse_number)};
  if (!threshold.max) table.require_key("min", "0.9, or \"max\"");
  if (threshold.min && threshold.max && *threshold.min > *threshold.max)
    table.fail("min", "it is above \"max\"; swap them");
  return threshold;
}

void check_flow(const settings::TableReader& table, const std::string& name, const Run& run) {
  std::vector<std::string_view> names;
  names.reserve(run.plan.groups.size());
  for (const flows::Group& group : run.plan.groups) names.push_back(group.name);
  if (std::ranges::count(names, name) == 0)
    table.fail("flow", fmt::format("{} has no flow \"{}\"{}", run.name.empty() ? "the scenario" : '"' + run.name + '"',
                                   name, settings::suggest(name, names)));
}

}  // namespace

void read_thresholds(const settings::TableReader& top, const Variants& variants, Scenario& scenario) {
  const std::vector<Variants::Point>& points = variants.points();
  const auto label = [&](std::string_view text) { return variants.find_label(text); };
  for (const settings::TableReader& table :
       top.tables("threshold", {"metric", "flow", "each", "min", "max", "variant", "relative_to"}, max_thresholds)) {
    Threshold threshold = read_bounds(table);
    const Variants::Selection selection = table.list("variant", label);
    const Variants::Selection changes = table.list("relative_to", label);
    const std::size_t before = scenario.thresholds.size();
    for (threshold.run = 0; threshold.run < points.size(); ++threshold.run) {
      if (!is_selected(points[threshold.run], selection)) continue;
      if (!changes.empty()) {
        Variants::Point reference = points[threshold.run];
        for (const auto& [axis, name] : changes) reference[axis] = name;
        const std::size_t found = std::ranges::find(points, reference) - points.begin();
        if (found == points.size() || found == threshold.run) continue;
        threshold.relative_to = found;
        if (threshold.flow) check_flow(table, *threshold.flow, scenario.runs[found]);
      }
      if (threshold.flow) check_flow(table, *threshold.flow, scenario.runs[threshold.run]);
      scenario.thresholds.push_back(threshold);
    }
    if (threshold.each && !changes.empty())
      table.fail("each", "flows are not compared one by one between runs; leave it out");
    if (scenario.thresholds.size() == before) scenario.unchecked.push_back(threshold.origin);
  }
}

}  // namespace uroce::scenario
