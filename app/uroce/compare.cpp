#include <uroce/views/comparison.hpp>

#include "commands.hpp"
#include "output.hpp"

namespace uroce::cli {
namespace {

int run_compare(const Arguments& arguments) {
  const views::Tolerances tolerances = views::parse_tolerances(arguments.all("--tolerance"));
  const auto baseline = views::SavedReport::read(arguments.text("OLD"));
  const auto latest = views::SavedReport::read(arguments.text("NEW"));
  const Json comparison = views::compare(baseline, latest, tolerances);
  if (arguments.json())
    print_json(comparison);
  else
    for (const std::string& line : views::comparison_lines(comparison)) print_line(line);
  return comparison["ok"] == true ? 0 : 1;
}

}  // namespace

Command compare_command() {
  return {
      .name = "compare",
      .help = "Show how a result has drifted from a baseline, and fail if it is worse",
      .options = {{"--tolerance", "[METRIC=]AMOUNT",
                   "How much worse a figure may be (5%), as in 10%, latency_us=20%, cnps=50 or jitter_us=off", true}},
      .positionals = {{"OLD", "The baseline: what `traffic --json` or `bench --json` printed"},
                      {"NEW", "A later result of the same command"}},
      .run = run_compare};
}

}  // namespace uroce::cli
