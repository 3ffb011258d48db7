#pragma once

#include <uroce/flows/host_resources.hpp>
#include <uroce/flows/pattern.hpp>
#include <uroce/nvme/target_queue.hpp>

// What the two ends of a storage flow, an NVMe over Fabrics initiator and its target, have in common.
namespace uroce::flows {

/// Of a target that a scenario or a benchmark starts. They are as wide as a load may be.
inline constexpr nvme::TargetLimits own_target_limits{
    .io_queues = Load::max_qps, .queue_entries = Load::max_depth + 1, .transfer_bytes = 8 << 20, .capsule_bytes = 0};
inline constexpr std::string_view own_subsystem = "nqn.2026-01.org.example:uroce";
/// Every target that is in use takes this many commands on a queue.
inline constexpr std::uint32_t usual_outside_depth = 64;

struct StorageLayout {
  explicit StorageLayout(const Group& of)
      : group(of),
        data_bytes(round_up(of.load.sizes.largest(), nvme::largest_block)),
        slots(std::uint64_t{of.load.qps} * of.load.depth) {}

  Needs needs(bool is_source) const;
  nvme::QueueShape target_shape(bool is_admin) const;
  /// Where a checked message's data is in the namespace of a scenario's own target. Each has a place of its own, so
  /// the target can tell which message a command belongs to.
  std::uint64_t offset_of(std::uint64_t message) const { return message * data_bytes; }
  static Pattern pattern_of(const Plan& plan, const FlowQp& qp, std::uint64_t message);

  const Group& group;
  /// The room for one message.
  std::uint64_t data_bytes;
  std::uint64_t slots;
};

void post_work(const FlowQp& qp, const nvme::WorkRequests& work);

}  // namespace uroce::flows
