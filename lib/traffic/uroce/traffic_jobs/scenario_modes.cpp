#include <thread>

#include <uroce/base/signals.hpp>
#include <uroce/settings/table_reader.hpp>
#include <uroce/testbed/follower.hpp>
#include <uroce/testbed/leader.hpp>
#include <uroce/testbed/local_run.hpp>
#include <uroce/testbed/meeting.hpp>

#include "scenario_job.hpp"

namespace uroce::jobs {
namespace {

int run_on_one_machine(const ScenarioRequest& request, bool simulated) {
  const ScenarioJob job(request, simulated);
  job.check_for_one_machine();
  const ScenarioRequest::Output output = request.open_output();
  catch_stop_signals();
  return output(simulated ? results::make_report(job.scenario(), job.simulate())
                          : job.report(testbed::run_locally(job.session())));
}

std::string await_message(testbed::ControlConnection& connection) {
  std::optional<testbed::Message> message;
  while (!(message = connection.receive())) std::this_thread::sleep_for(std::chrono::milliseconds(2));
  if (message->kind == testbed::Message::Kind::lost) throw std::runtime_error("a rank is gone: " + message->body);
  return std::move(message->body);
}

/// The followers are sent the report, or the error that takes its place. That includes an error from `prepare`.
int lead_hosts(testbed::Peers& peers, const ScenarioRequest& request,
               const std::function<const ScenarioJob&()>& prepare) {
  testbed::Leader leader(peers);
  const auto dismiss = [&](const Json& outcome) { leader.dismiss(peers.shares_output() ? "" : json_text(outcome)); };
  try {
    const ScenarioJob& job = prepare();
    const ScenarioRequest::Output output = request.open_output();
    const Json report = job.report(leader.lead(job.session()));
    const int status = output(report);
    dismiss(report);
    return status;
  } catch (const std::exception& error) {
    dismiss({{"error", error.what()}, {"is_usage", dynamic_cast<const std::invalid_argument*>(&error) != nullptr}});
    throw;
  }
}

int follow_leader(testbed::Peers& peers, const ScenarioRequest& request, const ScenarioJob& job) {
  testbed::Follower follower(peers);
  testbed::Follower::Ending ending = follower.follow(job.session());
  if (!ending.orphaned_results.empty()) {
    const int status = request.open_output()(job.report(std::move(ending.orphaned_results)));
    follower.dismiss_others();
    return status;
  }
  // The leader has printed the report. A follower succeeds, so that the launcher exits with the leader's status.
  if (peers.shares_output()) return ending.outcome ? 0 : 1;

  const Json outcome = Json::parse(ending.outcome.value_or(""));
  if (!outcome.contains("is_usage")) return request.open_output()(outcome);
  if (outcome["is_usage"] == true) throw std::invalid_argument(printable(outcome["error"].get<std::string>()));
  throw std::runtime_error(printable(outcome["error"].get<std::string>()));
}

}  // namespace

int simulate_scenario(const ScenarioRequest& request) { return run_on_one_machine(request, true); }
int simulate_scenario_as_rank(const ScenarioRequest& request) {
  const std::unique_ptr<testbed::Peers> peers = testbed::meet_through_mpi();
  const ScenarioJob job(request, true);
  job.check_for_one_machine();
  catch_stop_signals();
  if (peers->rank() != 0) {
    peers->connection_to(0).send(
        {testbed::Message::Kind::result, json_text(job.simulate(peers->rank(), peers->size()))});
    await_message(peers->connection_to(0));
    peers->finalize();
    return 0;
  }
  const ScenarioRequest::Output output = request.open_output();
  std::vector<Json> shares(1, Json(job.simulate(0, peers->size())));
  while (shares.size() < peers->size())
    shares.push_back(Json::parse(await_message(peers->connection_to(shares.size()))));
  std::vector<Json> summaries;
  for (std::size_t index = 0; index / shares.size() < shares[index % shares.size()].size(); ++index)
    summaries.push_back(std::move(shares[index % shares.size()][index / shares.size()]));
  const int status = output(results::make_report(job.scenario(), std::move(summaries)));
  for (std::uint32_t rank = 1; rank < peers->size(); ++rank)
    peers->connection_to(rank).send({testbed::Message::Kind::goodbye});
  peers->finalize();
  return status;
}

int run_scenario_locally(const ScenarioRequest& request) { return run_on_one_machine(request, false); }

int run_scenario_as_rank(const ScenarioRequest& request) {
  const std::unique_ptr<testbed::Peers> peers = testbed::meet_through_mpi();
  catch_stop_signals();
  std::optional<ScenarioJob> job;
  const auto prepare = [&]() -> const ScenarioJob& {
    job.emplace(request, false).check_for_host(peers->rank(), peers->size());
    return *job;
  };
  if (peers->rank() == 0) return lead_hosts(*peers, request, prepare);
  const ScenarioJob* prepared = nullptr;
  try {
    prepared = &prepare();
  } catch (const std::invalid_argument& error) {
    // All ranks share one output, so only the leader prints the error.
    testbed::Follower(*peers).refuse(error.what());
    return 0;
  }
  return follow_leader(*peers, request, *prepared);
}

int run_scenario_as_host(const ScenarioRequest& request, const std::string& name, const std::string& place) {
  const ScenarioJob job(request, false);
  std::vector<std::string> names;
  for (const flows::PlannedHost& host : job.scenario().runs.front().plan.hosts) names.push_back(host.name);
  settings::OptionTable option;
  option.add("host", "--host", name);
  const std::size_t rank = option.reader().get("host", settings::choice({names.begin(), names.end()})).value_or(0);
  job.check_for_host(rank, names.size());
  request.open_output();  // to refuse a file that cannot be written before the others are waited for

  catch_stop_signals();
  const std::unique_ptr<testbed::Peers> peers = testbed::meet_at(place, rank, names, job.session().stop_requested);
  if (rank != 0) return follow_leader(*peers, request, job);
  return lead_hosts(*peers, request, [&]() -> const ScenarioJob& { return job; });
}

}  // namespace uroce::jobs
