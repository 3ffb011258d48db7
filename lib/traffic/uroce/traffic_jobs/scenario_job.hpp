#pragma once

#include <deque>

#include <uroce/base/file_set.hpp>
#include <uroce/results/report.hpp>
#include <uroce/testbed/session.hpp>

namespace uroce::jobs {

/// What `uroce traffic` was asked to do.
struct ScenarioRequest {
  /// Writes and prints a report, and returns the exit status.
  using Output = std::function<int(Json report)>;

  std::filesystem::path file{};
  scenario::ReadOptions options{};
  /// For the real host that this process is. These settings replace those of its `[[host]]`.
  scenario::HostDevice own_device{};
  /// The files that the command line names.
  FileSet files{};
  /// Called before any traffic, by a process that may report. Throws std::invalid_argument if it could not.
  std::function<Output()> open_output{};
  std::function<void(std::string_view)> on_note{};
};

// The ways to run a scenario. Each returns the exit status, and throws std::invalid_argument for bad input.
/// All hosts in this process, in virtual time.
int simulate_scenario(const ScenarioRequest& request);
/// The same, where each MPI rank simulates its share of the runs.
int simulate_scenario_as_rank(const ScenarioRequest& request);
/// A child process for each host, in real time.
int run_scenario_locally(const ScenarioRequest& request);
/// This process is the host with its MPI rank.
int run_scenario_as_rank(const ScenarioRequest& request);
/// This process is the host `name`, and finds the others over TCP at `place`.
int run_scenario_as_host(const ScenarioRequest& request, const std::string& name, const std::string& place);

/// A scenario, and the runs that it takes: its own, each after its preflight if it has one.
class ScenarioJob : Pinned {
 public:
  /// The request must outlive it.
  ScenarioJob(const ScenarioRequest& request, bool simulated);

  const scenario::Scenario& scenario() const { return scenario_; }
  const testbed::Session& session() const { return session_; }

  // These check all runs before the first one starts, and throw std::invalid_argument.
  void check_for_one_machine() const;
  void check_for_host(std::uint32_t own, std::size_t process_count) const;

  /// Simulates every `step`th run from `first`, on all CPUs, and returns their summaries: all, unless it was stopped.
  std::vector<Json> simulate(std::size_t first = 0, std::size_t step = 1) const;
  Json report(testbed::Results results) const;

 private:
  void check_memory(std::uint64_t needed) const;
  Json simulate(const scenario::Run& run, bool is_shown) const;
  /// Refuses an output that cannot be written, or is also an input or another output. `own` is the real host that this
  /// process is, if it is one.
  void check_files(std::optional<std::uint32_t> own) const;

  const ScenarioRequest& request_;
  bool is_simulated_;
  scenario::Scenario scenario_;
  std::deque<scenario::Run> preflights_;
  testbed::Session session_;
};

}  // namespace uroce::jobs
