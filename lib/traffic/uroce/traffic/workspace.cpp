#include "workspace.hpp"

namespace uroce::traffic {
namespace {

bool initiates_as(Role role, const BenchPlan& plan) { return role == Role::client || plan.bidirectional; }
bool is_target_as(Role role, const BenchPlan& plan) {
  return role == Role::server || plan.bidirectional || plan.is_ping_pong();
}

std::size_t memory_bytes(const BenchPlan& plan, const BenchLayout& layout, Role role) {
  return (is_target_as(role, plan) ? layout.target_bytes : 0) + (initiates_as(role, plan) ? layout.source_bytes : 0);
}

/// Only what the plan needs. Linux also wants `local_write` wherever a peer may write.
Access access_for(BenchOperation operation) {
  if (operation == BenchOperation::write) return Access::local_write | Access::remote_write;
  if (operation == BenchOperation::read) return Access::local_write | Access::remote_read;
  if (operation == BenchOperation::atomic) return Access::local_write | Access::remote_atomic;
  return Access::local_write;
}

Opcode opcode_for(const BenchPlan& plan, bool immediate) {
  if (plan.operation == BenchOperation::write) return immediate ? Opcode::write_with_immediate : Opcode::write;
  if (plan.operation == BenchOperation::send) return immediate ? Opcode::send_with_immediate : Opcode::send;
  if (plan.operation == BenchOperation::read) return Opcode::read;
  return plan.compare_swap ? Opcode::compare_swap : Opcode::fetch_add;
}

}  // namespace

Workspace::Workspace(provider::Provider& provider, const BenchPlan& valid_plan, Role role)
    : plan(valid_plan),
      layout(plan),
      initiates(initiates_as(role, plan)),
      is_target(is_target_as(role, plan)),
      source_offset_(is_target ? layout.target_bytes : 0),
      memory_(provider.allocate(memory_bytes(plan, layout, role))) {
  // Untouched pages would fault during the run, or all be read from one page of zeros.
  std::ranges::fill(memory_.bytes(), 0);
  if (initiates && plan.pushes_data()) pattern(0, 0).fill({source(0), plan.size});
  if (is_target && plan.operation == BenchOperation::read)
    for (std::size_t slot = 0; slot < layout.target_bytes / layout.slot_bytes; ++slot)
      pattern(0, slot).fill(arrived(slot));

  const std::uint32_t shared = is_target ? layout.shared_receives : 0;
  const std::uint32_t receives = is_target && shared == 0 ? layout.receives : 0;
  const std::uint32_t sends = initiates || plan.is_ping_pong() ? layout.send_depth : 1;
  domain = provider.add_domain((sends + receives) * plan.qps + shared, shared);
  keys_ = domain->add_region(memory_.bytes(), is_target ? access_for(plan.operation) : Access::local_write);
  for (std::uint32_t qp = 0; qp < plan.qps; ++qp) {
    endpoints.push_back(domain->add_endpoint(
        plan.transport,
        {.send_depth = sends, .receive_depth = std::max(receives, 1U), .inline_bytes = layout.inline_bytes}));
    for (std::uint32_t number = 0; number < receives; ++number)
      repost({true, qp, static_cast<std::uint32_t>(BenchLayout::slot(layout.target_slots, qp, number))});
  }
  for (std::uint32_t number = 0; number < shared; ++number) repost({true, 0, layout.target_slots == 0 ? 0 : number});
  post_receives();
}

std::uint64_t Workspace::bytes_needed(const BenchPlan& plan, Role role) {
  const BenchLayout layout(plan);
  return memory_bytes(plan, layout, role) + std::uint64_t{plan.qps} * (layout.send_depth + layout.receives + 32) * 256;
}

SendRequest Workspace::first_request() const {
  return {.opcode = opcode_for(plan, layout.immediate),
          .local = message_at(source(0)),
          .remote = peer_target,
          .signaled = false,
          .operand = 1,
          .target = endpoints.front()->target()};
}

}  // namespace uroce::traffic
