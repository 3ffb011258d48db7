#include "report.hpp"

#include <fmt/format.h>

#include "sections.hpp"
#include "thresholds.hpp"

namespace uroce::results {
namespace {

std::optional<double> cpu_seconds_of(const RunResult& result) {
  if (result.cpu_seconds) return result.cpu_seconds;
  double sum = 0;
  for (const std::optional<flows::HostResult>& host : result.hosts) {
    if (!host || !host->cpu_seconds) return std::nullopt;
    sum += *host->cpu_seconds;
  }
  return sum;
}

/// The run's own; else wrong data, which makes other flows fail too; else the first flow's.
Json first_error(const RunResult& result, const Json& flows) {
  if (!result.error.empty()) return result.error;
  const auto has_failed = [](const Json& flow) { return !flow["error"].is_null(); };
  auto failed = std::ranges::find_if(flows, [](const Json& flow) { return flow["verified"] == false; });
  if (failed == flows.end()) failed = std::ranges::find_if(flows, has_failed);
  if (failed == flows.end()) return {};
  const auto text = [&](const char* key) { return (*failed)[key].get<std::string>(); };
  const auto count = std::ranges::count_if(flows, has_failed);
  return fmt::format("\"{}\" from {} to {}: {}{}", text("name"), text("source"), text("destination"), text("error"),
                     count > 1 ? fmt::format(" ({} flows failed in all)", count) : "");
}

/// Null unless a table was to be verified and none of it was.
Json error_of_unverified(const flows::Plan& plan, const Json& groups) {
  for (std::size_t index = 0; index < plan.groups.size(); ++index)
    if (plan.groups[index].load.verify && groups[index]["verified"].is_null())
      return fmt::format(
          R"("{}" has verify = true, but none of its messages arrived whole, so nothing was verified; lengthen the run, or look at its losses and pauses)",
          plan.groups[index].name);
  return {};
}

}  // namespace

std::string program_version() { return UROCE_VERSION; }

Json summarise(const scenario::Run& run, const RunResult& result) {
  const MergedResults merged(run.plan, result);
  const bool partial =
      result.interrupted || !std::ranges::all_of(result.hosts, [](const auto& host) { return host && host->finished; });
  Json flows = flows_section(merged);
  Json groups = groups_section(merged);
  Json error = first_error(result, flows);
  if (error.is_null() && !partial) error = error_of_unverified(run.plan, groups);

  Json summary;
  summary["name"] = run.name;
  summary["ok"] = !partial && error.is_null();
  summary["partial"] = partial;
  summary["error"] = error;
  summary["medium"] = result.medium;
  summary["simulated"] = result.is_simulated();
  summary["seed"] = run.plan.seed;
  summary["elapsed_us"] = microseconds(merged.elapsed);
  summary["warmup_us"] = microseconds(run.plan.warmup);
  summary["cpu_seconds"] = or_null(cpu_seconds_of(result));
  summary.update(figures_of(merged.flows, merged, true));
  use_device_counts(summary, merged.all_hosts, merged);
  summary["series"]["interval_us"] = microseconds(merged.interval);
  add_slowdown(summary, std::nullopt, merged);
  add_network(summary, merged);
  add_diagnosis(summary, merged);
  add_preflight(summary, merged);
  summary["hosts"] = hosts_section(merged);
  summary["groups"] = std::move(groups);
  summary["faults"] = faults_section(merged);
  summary["remarks"] = remarks_on(summary, run, merged);
  summary["settings"] = run.settings.empty() ? Json::object() : Json::parse(run.settings);
  summary["flows"] = std::move(flows);
  if (run.plan.logs_messages) summary[message_rows_key] = message_rows(run.name, merged);
  return summary;
}

Json make_report(const scenario::Scenario& scenario, std::vector<Json> runs) {
  Json thresholds = Json::array();
  for (const scenario::Threshold& threshold : scenario.thresholds)
    thresholds.push_back(judge(threshold, scenario, runs));
  const auto all_have = [](const auto& entries, const char* key, bool value) {
    return std::ranges::all_of(entries, [&](const Json& entry) { return entry[key] == value; });
  };
  const bool partial = runs.size() < scenario.runs.size() || !all_have(runs, "partial", false);
  const bool ok = !partial && all_have(runs, "ok", true) && all_have(thresholds, "passed", true);
  const auto failed = std::ranges::find_if(runs, [](const Json& run) { return !run["error"].is_null(); });
  const Json error = failed != runs.end() ? (*failed)["error"] : Json();

  std::optional<std::string> rows;
  for (Json& run : runs)
    if (const auto found = run.find(message_rows_key); found != run.end()) {
      (rows ? *rows : rows.emplace()) += found->get_ref<const std::string&>();
      run.erase(found);
    }
  Json report = scenario.runs.size() > 1 ? runs.at(0) : std::move(runs.at(0));
  if (rows) report[message_rows_key] = std::move(*rows);
  report["ok"] = ok;
  report["partial"] = partial;
  report["error"] = error;
  report["format_version"] = format_version;
  report["version"] = program_version();
  report["machine"] = describe_machine();
  report["scenario"] = scenario.file;
  report["description"] = scenario.description;
  report["thresholds"] = std::move(thresholds);
  report["unchecked_thresholds"] = scenario.unchecked;
  report["variants"] = scenario.runs.size() > 1 ? Json(std::move(runs)) : Json::array();
  return report;
}

std::vector<const Json*> runs_in(const Json& report) {
  std::vector<const Json*> runs;
  for (const Json& run : report.at("variants")) runs.push_back(&run);
  if (runs.empty()) runs.push_back(&report);
  return runs;
}

}  // namespace uroce::results
