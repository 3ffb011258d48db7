#pragma once

#include <map>

#include <uroce/host/host.hpp>
#include <uroce/mlx5/pci_device.hpp>
#include <uroce/process/child_process.hpp>

#include "port_test.hpp"
#include "system.hpp"

// The steps of `test_port`. Each runs in a process of its own.
namespace uroce::doctor {

/// What every step knows.
struct TestedPort {
  bool is_connectx() const;
  /// What an earlier step found, if it passed.
  const Json* details_of(const std::string& step) const;

  PortTestPlan plan{};
  System system{"/"};
  /// For a pci link.
  std::optional<mlx5::PciDevice> nic{};
  /// The kernel's interface on the same port, if it has one.
  std::string interface{};
  /// That interface's settings before the first step.
  Json first_settings{};
  std::map<std::string, StepResult> results{};
};

/// A random link-local address, which no neighbour has heard of.
Subnet unused_address();
/// With that and an IPv4 address from the range for documentation, so that uroce needs ARP and ICMP of its own.
HostOptions with_own_addresses(HostOptions options);

/// A host on the port, with the notes that it gave. It waits a few seconds for a carrier.
struct OpenedPort {
  explicit OpenedPort(const HostOptions& options);

  std::vector<std::string> notes;
  Host host;
};

struct UroceRun {
  int status = 0;
  /// What it printed for --json. If it printed none, an object with an "error".
  Json result{};
};
/// Runs this program on the tested port, with `words` first. `meanwhile` is called again and again until it ends.
UroceRun run_uroce(const TestedPort& port, const std::vector<std::string>& words,
                   const std::function<void(ChildProcess&)>& meanwhile = {});

inline StepResult skipped(std::string reason) { return {Outcome::skipped, std::move(reason)}; }
inline const char* const needs_peer = "it sends frames, so it needs a PEER";

// nic_steps.cpp
StepResult try_opening(const TestedPort& port);
StepResult try_second_process(const TestedPort& port);
StepResult try_flow_rules(const TestedPort& port);
StepResult try_qp_masks(const TestedPort& port);
StepResult try_dma_mapping(const TestedPort& port);

// kernel_steps.cpp
Json read_interface_settings(const System& system, const std::string& name);
StepResult try_interface_settings(const TestedPort& port);
StepResult try_kernel_arp(const TestedPort& port);

// traffic_steps.cpp
StepResult try_multicast(const TestedPort& port);
/// `operation` is one of `uroce bench`.
StepResult try_traffic(const TestedPort& port, const std::string& operation);
StepResult try_full_ring(const TestedPort& port);
StepResult judge_steering(const TestedPort& port);
StepResult judge_zero_copy(const TestedPort& port);

}  // namespace uroce::doctor
