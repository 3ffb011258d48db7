#include <fmt/format.h>

#include <csignal>

#include <uroce/base/text.hpp>
#include <uroce/host/cpus.hpp>
#include <uroce/host/kernel_network.hpp>
#include <uroce/host/open_link.hpp>
#include <uroce/mlx5/policy.hpp>

#include "port_steps.hpp"

namespace uroce::doctor {
namespace {

struct Step {
  std::string name;
  std::function<StepResult(const TestedPort&)> run;
};

std::vector<Step> all_steps() {
  const auto traffic = [](const std::string& operation) {
    return Step{operation, [=](const TestedPort& port) { return try_traffic(port, operation); }};
  };
  // The settings come last, to show what any step has left behind.
  return {{"open", try_opening},
          {"exclusive", try_second_process},
          {"flow_rules", try_flow_rules},
          {"qp_masks", try_qp_masks},
          {"dma_mapping", try_dma_mapping},
          {"multicast", try_multicast},
          {"kernel_arp", try_kernel_arp},
          traffic("write"),
          traffic("read"),
          traffic("send"),
          traffic("atomic"),
          {"full_ring", try_full_ring},
          {"steering", judge_steering},
          {"zero_copy", judge_zero_copy},
          {"settings", try_interface_settings}};
}

/// Two, so that there are queues to steer to.
std::vector<unsigned> cpus_near_nic(const LinkSpec& link) {
  const std::vector<unsigned> local = host::survey_link(link, 2).local_cpus;
  std::vector<unsigned> cpus;
  while (cpus.size() < 2) cpus.push_back(host::choose_cpu(host::allowed_cpus(), local, cpus));
  return cpus;
}

TestedPort prepare_port(const PortTestPlan& plan) {
  TestedPort port{.plan = plan};
  HostOptions& options = port.plan.port;
  if (options.link.kind == LinkSpec::Kind::iface || options.link.is_udp()) port.interface = options.link.name;
  try {
    if (options.link.kind == LinkSpec::Kind::pci) {
      port.nic = mlx5::PciDevice::describe(options.link.name);
      port.interface = port.nic->interface_name;
      if (options.cpus.empty()) options.cpus = cpus_near_nic(options.link);
    }
  } catch (const std::runtime_error&) {
    return port;  // opening the port fails in the same way, and is reported
  }
  if (!port.system.interface(port.interface)) port.interface.clear();
  if (!port.interface.empty()) port.first_settings = read_interface_settings(port.system, port.interface);

  const bool kernel_has_address = !port.interface.empty() && !host::kernel_addresses(port.interface).empty();
  if (!options.addresses.empty() || options.link.is_udp() || (kernel_has_address && options.vlan.id == 0)) return port;
  options.addresses = options.link.is_memory() ? memif_addresses(2) : std::vector{unused_address()};
  if (!options.link.is_memory())
    port.plan.bench_options.push_back("--address=" + options.addresses.front().to_string());
  return port;
}

HostOptions noting_in(std::vector<std::string>& notes, HostOptions options) {
  options.on_note = [&notes](std::string_view note) { fmt::print(stderr, "{}\n", notes.emplace_back(note)); };
  return options;
}

}  // namespace

bool TestedPort::is_connectx() const { return nic && mlx5::is_mlx5(*nic); }

const Json* TestedPort::details_of(const std::string& step) const {
  const StepResult& result = results.at(step);
  return result.outcome == Outcome::passed ? &result.details : nullptr;
}

Subnet unused_address() {
  Subnet subnet = Subnet::parse("fe80::/64");
  const Entropy entropy = system_entropy();
  for (const std::size_t offset : {8, 12}) store_be32(&subnet.address.bytes[offset], entropy());
  return subnet;
}

HostOptions with_own_addresses(HostOptions options) {
  options.addresses = {unused_address(), Subnet::parse("198.51.100.254/32")};
  options.gateways.clear();
  return options;
}

OpenedPort::OpenedPort(const HostOptions& options) : host(noting_in(notes, options)) {
  // A memory link has a carrier only while it has a peer.
  host.device().wait_until([&] { return host.link().up(); }, std::chrono::seconds(options.link.is_memory() ? 1 : 10));
}

UroceRun run_uroce(const TestedPort& port, const std::vector<std::string>& words,
                   const std::function<void(ChildProcess&)>& meanwhile) {
  std::vector<std::string> command{std::filesystem::read_symlink("/proc/self/exe")};
  for (const auto* more : {&words, &port.plan.bench_options}) command.insert(command.end(), more->begin(), more->end());
  if (const std::vector<unsigned>& cpus = port.plan.port.cpus; !cpus.empty())
    command.push_back(fmt::format("--lcores={}", fmt::join(cpus, ",")));
  command.emplace_back("--json");

  const CapturedOutput output;
  ChildProcess child(command, {.parent_death_signal = SIGKILL, .descriptors = {{STDOUT_FILENO, output.descriptor()}}});
  while (meanwhile && !child.wait_for({})) meanwhile(child);
  UroceRun run{child.wait(), Json::parse(output.text(), nullptr, false)};
  if (!run.result.is_object()) run.result = Json::object();
  if (run.status != 0 && !run.result.contains("error")) run.result["error"] = "uroce " + describe_end(run.status);
  return run;
}

void test_port(const PortTestPlan& plan, const std::function<void(const std::string&, const StepResult&)>& on_result) {
  TestedPort port = prepare_port(plan);
  for (const Step& step : all_steps()) {
    // After a crash, as in closing the port, the other steps may still tell something.
    const bool cannot_open = port.results.contains("open") && port.results.at("open").outcome == Outcome::failed;
    StepResult result = cannot_open ? skipped("the port did not open")
                                    : run_in_child([&] { return step.run(port); }, plan.step_timeout);
    on_result(step.name, port.results[step.name] = std::move(result));
  }
}

}  // namespace uroce::doctor
