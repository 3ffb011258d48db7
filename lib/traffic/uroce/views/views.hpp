#pragma once

#include <uroce/results/report.hpp>

// The ways to show a report, beside its text.
namespace uroce::views {

std::string traffic_page(const Json& report);
/// From what `bench --all --json` prints.
std::string bench_page(std::string result);

/// For each run a row of totals, then a row for each table and each flow.
std::string traffic_csv(const Json& report);

struct Screen {
  std::size_t rows = 24;
  std::size_t columns = 80;
};

/// A few printable lines about a run that is still going, and that lasts until `end` at most.
std::vector<std::string> live_lines(const Json& summary, Time end, Screen screen);

}  // namespace uroce::views
