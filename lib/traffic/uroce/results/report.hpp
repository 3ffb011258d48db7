#pragma once

#include <uroce/json/json.hpp>
#include <uroce/results/run_result.hpp>
#include <uroce/scenario/scenario.hpp>

// A report is JSON, and everything that shows or judges results works from that.
// docs/traffic/reports.md lists its keys.
namespace uroce::results {

/// It goes up when a key changes its meaning or goes. New keys leave it as it is.
inline constexpr int format_version = 1;

/// With `Plan::logs_messages`, a report has rows of CSV under this key, with these columns.
inline constexpr const char* message_rows_key = "message_rows";
inline constexpr std::string_view message_columns =
    "run,name,source,destination,operation,bytes,start_us,completion_time_us,ideal_us,slowdown";

/// Of uroce.
std::string program_version();

/// The figures of one run. It also takes a run that is still going, or whose hosts are missing.
Json summarise(const scenario::Run& run, const RunResult& result);
/// The whole report, with the thresholds judged. `runs` are the summaries of the first runs: all, unless it was
/// stopped.
Json make_report(const scenario::Scenario& scenario, std::vector<Json> runs);
/// A report's runs: its variants, or else itself.
std::vector<const Json*> runs_in(const Json& report);

/// Throws std::invalid_argument, with the file and line, if a threshold names a figure that no report has.
void check_metrics(const scenario::Scenario& scenario);

/// For a terminal.
std::vector<std::string> report_lines(const Json& report);

}  // namespace uroce::results
