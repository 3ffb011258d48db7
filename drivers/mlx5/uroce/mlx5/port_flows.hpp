#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "flow_plan.hpp"

struct rte_flow;

namespace uroce::mlx5 {

/// "DPDK 22.11.11". It needs no EAL.
std::string dpdk_version();
/// Whether the DPDK that this was built with can match a destination QP.
bool dpdk_matches_qp();

/// Leaves to the kernel every frame that no rule asks for. Throws std::runtime_error.
void isolate_flows(std::uint16_t port);

/// How the user is told of `PortFlows::fallback_cause`, which follows.
inline constexpr std::string_view steering_fallback_note = "frames reach their lcores by hand-off: ";

/// The rules of a started port. Stopping the port removes them, so destroy this first and make another afterwards.
class PortFlows {
 public:
  /// Falls back to RSS where DPDK or the NIC cannot steer by QP, and then to queue 0. Throws std::runtime_error if that
  /// fails too.
  PortFlows(std::uint16_t port, FlowSettings settings);

  Steering steering() const { return steering_; }
  /// Why the last fallback was taken, or empty.
  const std::string& fallback_cause() const { return fallback_cause_; }

 private:
  struct Destroy {
    std::uint16_t port;
    void operator()(rte_flow* flow) const;
  };
  using Flows = std::vector<std::unique_ptr<rte_flow, Destroy>>;

  static Flows install(std::uint16_t port, const FlowSettings& settings);

  Flows flows_;
  Steering steering_;
  std::string fallback_cause_;
};

}  // namespace uroce::mlx5
