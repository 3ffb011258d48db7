#include "scenario_job.hpp"

#include <fmt/format.h>

#include <future>

#include <uroce/base/signals.hpp>
#include <uroce/flows/endpoint_factory.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/ports/port.hpp>
#include <uroce/runners/preflight.hpp>
#include <uroce/runners/simulated_run.hpp>
#include <uroce/views/live_view.hpp>

#include "scenario_host.hpp"

namespace uroce::jobs {
namespace {

testbed::Watcher terminal_watcher(const scenario::Run& run) {
  const auto view = std::make_shared<views::LiveView>(run);
  if (!view->is_shown() || run.plan.is_preflight) return {};
  return
      [view, &run](const results::RunResult& so_far) { view->update([&] { return results::summarise(run, so_far); }); };
}

/// A collective's buffers take memory only if they are checked.
void fit_into_memory(scenario::Run& run) {
  for (flows::Group& group : run.plan.groups) {
    if (group.kind != flows::Group::Kind::collective || group.collective.verify) continue;
    if (runners::SimulatedRun::memory_needed(run) <= ports::memory_for_runs()) return;
    group.collective.verify = false;
    run.warnings.push_back(fmt::format(
        R"(the buffers of "{}" do not fit into memory, so it is timed but its results are not checked)", group.name));
  }
}

}  // namespace

ScenarioJob::ScenarioJob(const ScenarioRequest& request, bool simulated) : request_(request), is_simulated_(simulated) {
  scenario::ReadOptions options = request.options;
  options.simulated = simulated;
  scenario_ = scenario::read_scenario(request.file, options);
  results::check_metrics(scenario_);
  for (scenario::Run& run : scenario_.runs) {
    if (simulated) fit_into_memory(run);
    if (run.wants_preflight) session_.runs.push_back(&preflights_.emplace_back(runners::preflight_of(run)));
    session_.runs.push_back(&run);
  }
  session_.be_host = [&request](const scenario::Run& run, std::uint32_t host, testbed::ControlConnection& leader,
                                const std::string& local_link) {
    scenario::HostDevice local;
    local.ports.front()["link"].values = {"shm:" + local_link};
    run_host(run, host, local_link.empty() ? own_device_of(run, host, request) : local, leader, request);
  };
  session_.stop_requested = [] { return stop_requested != 0; };
  session_.watcher_for = terminal_watcher;
}

void ScenarioJob::check_for_one_machine() const {
  for (const scenario::Run* run : session_.runs) {
    if (!run->needs_real_hosts.empty())
      throw std::invalid_argument(
          run->needs_real_hosts +
          R"(: only real hosts can reach a "target"; run this with --host or mpirun, or give "to" in its place)");
    std::uint64_t of_processes = 0;
    for (const flows::Demand& demand : flows::demands_of(run->plan)) of_processes += demand.memory();
    check_memory(is_simulated_ ? runners::SimulatedRun::memory_needed(*run) : of_processes);
  }
  check_files(std::nullopt);
}

void ScenarioJob::check_for_host(std::uint32_t own, std::size_t process_count) const {
  for (const scenario::Run& run : scenario_.runs) {
    if (run.plan.hosts.size() != process_count)
      throw std::invalid_argument(
          fmt::format("{}: a run has {} hosts, and there are {} processes; start one for each, or add --simulate",
                      scenario_.file, run.plan.hosts.size(), process_count));
    for (std::uint32_t host = 0; host < run.devices.size(); ++host)
      check_device(host == own ? own_device_of(run, host, request_) : run.devices[host], run.plan.hosts[host].name,
                   host == own);
    check_memory(flows::demand_of(run.plan, own).memory());
  }
  check_files(own);
}

void ScenarioJob::check_memory(std::uint64_t needed) const {
  if (needed > ports::memory_for_runs())
    throw std::invalid_argument(fmt::format(
        R"({}: the hosts need {} MiB, more than half of this machine's memory; lower "size", "depth" or "qps")",
        scenario_.file, needed >> 20));
}

Json ScenarioJob::simulate(const scenario::Run& run, bool is_shown) const {
  const auto run_whole = [&](const scenario::Run& one) {
    runners::SimulatedRun simulation(one);
    views::LiveView view(one);
    return simulation.run([&] {
      if (is_shown) view.update([&] { return results::summarise(one, simulation.result()); });
      return stop_requested == 0;
    });
  };
  std::vector<results::ProbedPath> paths;
  if (run.wants_preflight) {
    const scenario::Run& preflight = **std::prev(std::ranges::find(session_.runs, &run));
    paths = runners::paths_found(preflight.plan, run_whole(preflight));
  }
  results::RunResult result = run_whole(run);
  result.preflight = std::move(paths);
  return results::summarise(run, result);
}

std::vector<Json> ScenarioJob::simulate(std::size_t first, std::size_t step) const {
  std::vector<const scenario::Run*> runs;
  std::uint64_t largest = 1;
  for (std::size_t index = first; index < scenario_.runs.size(); index += step)
    largest = std::max(largest, runners::SimulatedRun::memory_needed(*runs.emplace_back(&scenario_.runs[index])));

  std::vector<Json> summaries(runs.size());
  std::atomic<std::size_t> taken = 0;
  const auto work = [&](bool is_shown) {
    // The first is always run, so that there is a report.
    for (std::size_t index = taken++; index < runs.size() && (index == 0 || stop_requested == 0); index = taken++)
      summaries[index] = simulate(*runs[index], is_shown);
  };
  std::vector<std::future<void>> helpers;
  while (helpers.size() + 1 < std::min({runs.size(), host::allowed_cpus().size(), ports::memory_for_runs() / largest}))
    helpers.push_back(std::async(std::launch::async, work, false));
  work(first == 0);
  for (std::future<void>& helper : helpers) helper.get();
  summaries.erase(std::ranges::find(summaries, Json()), summaries.end());
  return summaries;
}

Json ScenarioJob::report(testbed::Results results) const {
  // A session that ends in a preflight still reports on the run that was to follow.
  if (const results::RunResult& last = results.back(); session_.runs[results.size() - 1]->plan.is_preflight)
    results.push_back({.medium = last.medium,
                       .hosts = decltype(last.hosts)(last.hosts.size()),
                       .interrupted = last.interrupted,
                       .error = last.error});

  std::vector<Json> summaries;
  for (std::size_t index = 0; index < results.size(); ++index)
    if (const scenario::Run& run = *session_.runs[index]; run.plan.is_preflight)
      results[index + 1].preflight = runners::paths_found(run.plan, results[index]);
    else
      summaries.push_back(results::summarise(run, std::exchange(results[index], {})));
  return results::make_report(scenario_, std::move(summaries));
}

}  // namespace uroce::jobs
