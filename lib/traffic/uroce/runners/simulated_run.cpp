#include "simulated_run.hpp"

#include <uroce/flows/endpoint_factory.hpp>

namespace uroce::runners {
namespace {

using Stage = flows::HostRun::Stage;

constexpr unsigned polls_between_questions = 4096;
/// For the last frames of the set-up to leave the fabric.
constexpr auto quiet_before_start = std::chrono::milliseconds(1);

}  // namespace

bool SimulatedRun::reads_payloads(const scenario::Run& run) {
  const auto reads_data = [](const flows::Group& group) {
    return group.load.verify || group.collective.is_verified() || group.kind == flows::Group::Kind::storage;
  };
  return run.plan.is_preflight || !run.plan.faults.empty() || std::ranges::any_of(run.plan.groups, reads_data) ||
         std::ranges::any_of(run.topology.cables, [](const fabric::Cable& cable) { return !cable.capture.empty(); });
}

std::uint64_t SimulatedRun::memory_needed(const scenario::Run& run) {
  constexpr std::uint64_t bytes_per_host = 256 << 10;
  const bool has_payloads = reads_payloads(run);
  std::uint64_t bytes = 0;
  for (const flows::Demand& demand : flows::demands_of(run.plan))
    bytes += bytes_per_host + (has_payloads ? demand.memory() : demand.queue_memory());
  return bytes;
}

SimulatedRun::SimulatedRun(const scenario::Run& run, WrapLink wrap_link)
    : plan_(run.plan),
      simulator_(run.topology,
                 {.seed = plan_.seed,
                  .vlan = run.vlan,
                  .carries_payloads = plan_.carries_payloads = wrap_link || reads_payloads(run),
                  .configure = [&](fabric::NodeId host, EngineSettings& engine) { engine = run.engines[host]; },
                  .wrap_link = std::move(wrap_link)}) {
  for (std::uint32_t index = 0; index < plan_.hosts.size(); ++index) {
    plan_.hosts[index].address = simulator_.address(index);
    fabric::Simulator::Node& node = simulator_.host(index);
    node.step = [&host = hosts_.emplace_back(node.device, plan_, index)](Time now) { return host.run.step(now); };
  }
}

results::RunResult SimulatedRun::run(const std::function<bool()>& keep_going) {
  try {
    if (!run_until_all_are(Stage::listening, keep_going)) return result();
    for (Host& host : hosts_) host.run.connect();
    if (!run_until_all_are(Stage::ready, keep_going)) return result();

    simulator_.run_to(simulator_.now() + quiet_before_start);
    origin_ = simulator_.now();
    simulator_.network().start_cable_changes();
    meter_.emplace(simulator_.network(), plan_);
    for (Host& host : hosts_) host.run.start(origin_);
    run_until_all_are(Stage::finished, keep_going);
    simulator_.flush_captures();
  } catch (const std::runtime_error& error) {
    error_ = error.what();
  }
  return result();
}

bool SimulatedRun::run_until_all_are(Stage stage, const std::function<bool()>& keep_going) {
  std::size_t arrived = 0;
  unsigned polls = 0;
  const auto done = [&] {
    while (arrived < hosts_.size() && hosts_[arrived].run.stage() >= stage) ++arrived;
    if (arrived == hosts_.size()) return true;
    interrupted_ = ++polls % polls_between_questions == 0 && !keep_going();
    return interrupted_;
  };
  while (!simulator_.run_until(done, meter_ ? meter_->next_sample() - now() : std::chrono::minutes(1))) {
    if (simulator_.now() >= fabric::end_of_time / 2)
      throw std::runtime_error("virtual time has run out; shorten the run");
    if (meter_) meter_->sample(now());
  }
  return !interrupted_;
}

results::RunResult SimulatedRun::result() {
  results::RunResult result{.medium = "simulated",
                            .cpu_seconds = results::thread_cpu_seconds() - cpu_at_first_,
                            .interrupted = interrupted_,
                            .error = error_};
  for (std::uint32_t index = 0; index < hosts_.size(); ++index) {
    flows::HostResult host = hosts_[index].run.result();
    host.line_rate = simulator_.topology().host_rate(index);
    result.hosts.emplace_back(std::move(host));
  }
  if (meter_) {
    meter_->sample(now());
    result.network = meter_->result();
  }
  return result;
}

}  // namespace uroce::runners
