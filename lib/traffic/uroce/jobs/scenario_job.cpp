#include "traffic_job.hpp"

#include <nlohmann/json.hpp>

#include <uroce/base/signals.hpp>
#include <uroce/runners/preflight.hpp>
#include <uroce/runners/simulated_run.hpp>

#include "live_view.hpp"
#include "traffic_host.hpp"

namespace uroce::cli {
namespace {

scenario::Scenario scenario_in(const Arguments& arguments, bool simulated) {
  scenario::ReadOptions options{.settings = arguments.all("--set"),
                                .sweeps = arguments.all("--sweep"),
                                .variants = arguments.all("--variant"),
                                .simulated = simulated};
  if (arguments.has("--preflight")) options.settings.emplace_back("preflight=true");
  return scenario::read_scenario(arguments.text("SCENARIO"), options);
}

testbed::Watcher terminal_watcher(const scenario::Run& run) {
  const auto view = std::make_shared<LiveView>(run);
  if (!view->is_shown() || run.plan.is_preflight) return {};
  return
      [view, &run](const results::RunResult& so_far) { view->update([&] { return results::summarise(run, so_far); }); };
}

}  // namespace

TrafficJob::TrafficJob(const Arguments& arguments, bool simulated) : scenario_(scenario_in(arguments, simulated)) {
  results::check_metrics(scenario_);
  for (const scenario::Run& run : scenario_.runs) {
    if (run.wants_preflight) session_.runs.push_back(&preflights_.emplace_back(runners::preflight_of(run)));
    session_.runs.push_back(&run);
  }
  session_.be_host = [&arguments](const scenario::Run& run, std::uint32_t host, testbed::Line& leader,
                                  const std::string& link) { be_host(run, host, leader, link, arguments); };
  session_.stop_requested = [] { return stop_requested != 0; };
  session_.watcher_for = terminal_watcher;
}

void TrafficJob::check_all_fit() const {
  for (const scenario::Run* run : session_.runs) check_memory(scenario_, runners::SimulatedRun::memory_needed(*run));
}

testbed::Results TrafficJob::simulate() const {
  testbed::Results results;
  for (const scenario::Run* run : session_.runs) {
    runners::SimulatedRun simulation(*run);
    LiveView view(*run);
    results.push_back(simulation.run([&] {
      view.update([&] { return results::summarise(*run, simulation.result()); });
      return stop_requested == 0;
    }));
    if (stop_requested != 0) break;
  }
  return results;
}

results::Json TrafficJob::report(testbed::Results results) const {
  // A session that ends in a preflight still reports on the run that was to follow.
  if (const results::RunResult& last = results.back(); session_.runs[results.size() - 1]->plan.is_preflight)
    results.push_back({.medium = last.medium,
                       .hosts = decltype(last.hosts)(last.hosts.size()),
                       .interrupted = last.interrupted,
                       .error = last.error});

  std::vector<results::Json> summaries;
  for (std::size_t index = 0; index < results.size(); ++index)
    if (const scenario::Run& run = *session_.runs[index]; run.plan.is_preflight)
      results[index + 1].preflight = runners::paths_found(run.plan, results[index]);
    else
      summaries.push_back(results::summarise(run, std::exchange(results[index], {})));
  return results::make_report(scenario_, std::move(summaries));
}

}  // namespace uroce::cli
