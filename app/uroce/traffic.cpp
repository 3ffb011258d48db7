#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <uroce/results/report.hpp>
#include <uroce/runners/simulated_run.hpp>

#include "bench_run.hpp"
#include "commands.hpp"
#include "live_view.hpp"
#include "signals.hpp"
#include "traffic_output.hpp"

namespace uroce::cli {
namespace {

void check_simulation_fits(const scenario::Scenario& scenario) {
  for (const scenario::Run& run : scenario.runs)
    if (const std::uint64_t needed = runners::SimulatedRun::memory_needed(run); needed > memory_for_runs())
      throw std::invalid_argument(fmt::format(
          "{}: the hosts need {} MiB, more than half of this machine's memory; lower \"size\", \"depth\" or \"qps\"",
          scenario.file, needed >> 20));
}

results::RunResult simulate(const scenario::Run& run) {
  runners::SimulatedRun simulation(run);
  LiveView view(run);
  return simulation.run([&] {
    view.update([&] { return results::summarise(run, simulation.result()); });
    return stop_requested == 0;
  });
}

int run_traffic(const Arguments& arguments) {
  const scenario::Scenario scenario = scenario::read_scenario(
      arguments.text("SCENARIO"),
      {.settings = arguments.all("--set"), .sweeps = arguments.all("--sweep"), .variants = arguments.all("--variant")});
  results::check_metrics(scenario);
  check_simulation_fits(scenario);
  const TrafficOutput output(arguments, scenario);

  catch_stop_signals();
  std::vector<results::Json> summaries;
  for (const scenario::Run& run : scenario.runs) {
    summaries.push_back(results::summarise(run, simulate(run)));
    if (stop_requested != 0) break;
  }

  return output.deliver(results::make_report(scenario, std::move(summaries)));
}

}  // namespace

Command traffic_command() {
  return {
      .name = "traffic",
      .help = "Run a scenario's flows on a simulated fabric, and report on them",
      .options = with_output_options({{"--set", "KEY=VALUE", "Change a setting of the file, as in flow.size=4k", true},
                                      {"--sweep", "KEY=A,B,C", "Run once with each of these values", true},
                                      {"--variant", "NAME", "Run only this variant of the file", true}}),
      .positionals = {{"SCENARIO", "A TOML file; see docs/traffic.md"}},
      .run = run_traffic};
}

}  // namespace uroce::cli
