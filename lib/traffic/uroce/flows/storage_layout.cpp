#include "storage_layout.hpp"

#include <uroce/flows/seeded_random.hpp>
#include <uroce/nvme/initiator_queue.hpp>

namespace uroce::flows {

Needs StorageLayout::needs(bool is_source) const {
  const Load& load = group.load;
  Needs needs{.qps = load.qps, .incoming_bytes = load.verify ? 0 : data_bytes, .admin_qps = 1};
  if (!is_source) {
    needs.capacity = target_shape(false).capacity();
    needs.bytes = target_shape(true).memory_bytes() + load.qps * target_shape(false).memory_bytes();
    return needs;
  }
  if (group.target && group.target->subsystem.empty()) ++needs.admin_qps;
  needs.capacity = nvme::InitiatorQueue::capacity(load.depth);
  needs.outgoing_bytes = needs.incoming_bytes;
  // An outside target cannot check what it is sent, so each slot keeps a second copy, to compare with.
  const std::uint64_t copies = group.target ? 2 : 1;
  needs.bytes = (load.verify ? slots * copies * data_bytes : 0) + nvme::page_bytes +
                nvme::InitiatorQueue::memory_bytes(slots + needs.admin_qps);
  return needs;
}

nvme::QueueShape StorageLayout::target_shape(bool is_admin) const {
  const Load& load = group.load;
  if (is_admin) return {.entries = 1};
  if (!load.verify) return {.entries = load.depth + 1, .buffer_bytes = sizeof(nvme::ConnectData)};
  return {.entries = load.depth + 1,
          .buffers = 2 * load.depth,
          .buffer_bytes =
              static_cast<std::uint32_t>(std::min<std::uint64_t>(data_bytes, own_target_limits.transfer_bytes))};
}

Pattern StorageLayout::pattern_of(const Plan& plan, const FlowQp& qp, std::uint64_t message) {
  return {SeededRandom(plan.seed, qp.flow).next(), qp.index_in_flow, message};
}

void post_work(const FlowQp& qp, const nvme::WorkRequests& work) {
  if (!work.receives.empty()) qp.endpoint->post(work.receives);
  if (!work.sends().empty()) qp.endpoint->post(work.sends());
}

}  // namespace uroce::flows
