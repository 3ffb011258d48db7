#pragma once

#include <uroce/doctor/step.hpp>
#include <uroce/host/host_options.hpp>

namespace uroce::doctor {

struct PortTestPlan {
  /// With no CPUs, a NIC gets two lcores. With no address, a port that needs one gets a random link-local one.
  HostOptions port{};
  /// A host that runs `uroce bench serve`. With none, nothing is sent.
  std::optional<IpAddress> peer{};
  /// The options that give `uroce bench` the same port, except for its lcores.
  std::vector<std::string> bench_options{};
  /// Of the traffic, to choose its priority.
  std::optional<unsigned> dscp{};
  Duration step_timeout = std::chrono::minutes(1);
};

/// Tries on a real port what uroce assumes of it, one step after another. It must be called in the `uroce` program,
/// which it runs again for traffic, and while that has one thread.
void test_port(const PortTestPlan& plan,
               const std::function<void(const std::string& step, const StepResult&)>& on_result);

}  // namespace uroce::doctor
