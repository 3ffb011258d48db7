#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <uroce/base/signals.hpp>
#include <uroce/settings/parsers.hpp>
#include <uroce/testbed/follower.hpp>
#include <uroce/testbed/leader.hpp>
#include <uroce/testbed/local_run.hpp>
#include <uroce/testbed/meeting.hpp>

#include "commands.hpp"
#include "output.hpp"
#include "traffic_files.hpp"
#include "traffic_host.hpp"
#include "traffic_job.hpp"
#include "traffic_output.hpp"

namespace uroce::cli {
namespace {

using results::Json;

int run_on_this_machine(const Arguments& arguments) {
  for (const Option& option : own_host_options())
    if (arguments.has(option.names))
      throw std::invalid_argument(
          fmt::format("{} is for a real host; start each with mpirun or --host, or leave it out", option.names));
  const bool is_local = arguments.has("--local");
  const TrafficJob job(arguments, !is_local);
  job.check_all_fit();
  check_files(job.scenario(), arguments, std::nullopt);
  const TrafficOutput output(arguments);
  catch_stop_signals();
  return output.deliver(job.report(is_local ? testbed::run_locally(job.session()) : job.simulate()));
}

void check_as_host(const TrafficJob& job, const Arguments& arguments, std::uint32_t rank, std::size_t size) {
  for (const scenario::Run& run : job.scenario().runs)
    if (run.plan.hosts.size() != size)
      throw std::invalid_argument(fmt::format("{}: a run has {} hosts, and there are {} processes; start one for each",
                                              job.scenario().file, run.plan.hosts.size(), size));
  check_hosts(job.scenario(), rank, arguments);
  check_files(job.scenario(), arguments, rank);
}

/// The others are dismissed with the report, or with the error that takes its place.
int lead_hosts(testbed::Peers& peers, const Arguments& arguments, const std::function<const TrafficJob&()>& prepare) {
  testbed::Leader leader(peers);
  const auto dismiss = [&](const Json& outcome) {
    leader.dismiss(peers.shares_output() ? "" : outcome.dump(-1, ' ', false, Json::error_handler_t::replace));
  };
  try {
    const TrafficJob& job = prepare();
    const TrafficOutput output(arguments);
    const Json report = job.report(leader.lead(job.session()));
    const int status = output.deliver(report);
    flush_output();
    dismiss(report);
    return status;
  } catch (const std::exception& error) {
    dismiss({{"error", error.what()}, {"is_usage", dynamic_cast<const std::invalid_argument*>(&error) != nullptr}});
    throw;
  }
}

int follow_leader(testbed::Peers& peers, const Arguments& arguments, const TrafficJob& job) {
  testbed::Follower follower(peers);
  testbed::Follower::Ending ending = follower.follow(job.session());
  if (!ending.inherited.empty()) {
    const int status = TrafficOutput(arguments).deliver(job.report(std::move(ending.inherited)));
    flush_output();
    follower.dismiss_others();
    return status;
  }
  // The launcher's status is then the leader's.
  if (peers.shares_output()) return ending.outcome ? 0 : 1;

  const Json outcome = Json::parse(ending.outcome.value_or(""));
  if (!outcome.contains("is_usage")) return TrafficOutput(arguments).deliver(outcome);
  if (outcome["is_usage"] == true) throw std::invalid_argument(printable(outcome["error"].get<std::string>()));
  throw std::runtime_error(printable(outcome["error"].get<std::string>()));
}

int run_as_rank(const Arguments& arguments) {
  const std::unique_ptr<testbed::Peers> peers = testbed::meet_through_mpi();
  catch_stop_signals();
  std::optional<TrafficJob> job;
  const auto prepare = [&]() -> const TrafficJob& {
    check_as_host(job.emplace(arguments, false), arguments, peers->rank(), peers->size());
    return *job;
  };
  if (peers->rank() == 0) return lead_hosts(*peers, arguments, prepare);
  const TrafficJob* prepared = nullptr;
  try {
    prepared = &prepare();
  } catch (const std::invalid_argument& error) {
    // All ranks share one output, on which the error should stand once.
    testbed::Follower(*peers).refuse(error.what());
    return 0;
  }
  return follow_leader(*peers, arguments, *prepared);
}

int run_as_named_host(const Arguments& arguments) {
  const TrafficJob job(arguments, false);
  std::vector<std::string> names;
  for (const flows::PlannedHost& host : job.scenario().runs.front().plan.hosts) names.push_back(host.name);
  const std::size_t rank = arguments.parsed("--host", settings::choice({names.begin(), names.end()})).value_or(0);
  check_as_host(job, arguments, rank, names.size());
  [[maybe_unused]] const TrafficOutput writable(arguments);

  catch_stop_signals();
  const std::unique_ptr<testbed::Peers> peers =
      testbed::meet_at(arguments.text("--meet"), rank, names, job.session().stop_requested);
  if (rank != 0) return follow_leader(*peers, arguments, job);
  return lead_hosts(*peers, arguments, [&]() -> const TrafficJob& { return job; });
}

int run_traffic(const Arguments& arguments) {
  if (std::ranges::count_if(std::array{"--local", "--mpi", "--host"}, [&](auto key) { return arguments.has(key); }) > 1)
    throw std::invalid_argument("give only one of --local, --mpi and --host");
  if (arguments.has("--host") != arguments.has("--meet"))
    throw std::invalid_argument("--host and --meet go together, as in --host left --meet 192.0.2.1");
  if (arguments.has("--host")) return run_as_named_host(arguments);
  if (arguments.has("--mpi") || (testbed::is_launched() && !arguments.has("--local"))) return run_as_rank(arguments);
  return run_on_this_machine(arguments);
}

}  // namespace

Command traffic_command() {
  std::vector<Option> options{
      {"--set", "KEY=VALUE", "Change a setting of the file, as in flow.size=4k", true},
      {"--sweep", "KEY=A,B,C", "Run once with each of these values", true},
      {"--variant", "NAME", "Run only this variant of the file", true},
      {"--preflight", "", "First show DSCP, ECN and MTU as each pair of hosts receives them"},
      {"--local", "", "Run in real time, with a process for each host on this machine"},
      {"--mpi", "", "Be the host with this MPI rank. Under mpirun and srun that is the default"},
      {"--host", "NAME", "Be this host, without MPI. Start each of the others too"},
      {"--meet", "ADDRESS[:PORT]",
       "With --host: where the first host's kernel listens for the others, on TCP (18516)"}};
  std::ranges::move(own_host_options(), std::back_inserter(options));
  return {.name = "traffic",
          .help = "Run a scenario on a simulated fabric, on local processes or on real hosts, and report on it",
          .options = with_output_options(options),
          .positionals = {{.name = "SCENARIO",
                           .help = "A TOML file; see docs/traffic/scenarios.md",
                           .file = FileUse::input("the scenario")}},
          .run = run_traffic};
}

}  // namespace uroce::cli
