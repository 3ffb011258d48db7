#include "host_resources.hpp"

#include <algorithm>

#include <uroce/flows/pattern.hpp>

namespace uroce::flows {

void Demand::add(const Needs& needs) {
  qps += needs.qps + needs.admin_qps;
  requests += needs.admin_qps * 8;
  requests +=
      std::uint64_t{needs.qps} * (needs.capacity.send_depth + needs.capacity.receive_depth) + needs.shared_receives;
  bytes += needs.bytes;
  outgoing_bytes = std::max(outgoing_bytes, needs.outgoing_bytes);
  incoming_bytes = std::max(incoming_bytes, needs.incoming_bytes);
  shared_receives += needs.shared_receives;
}

HostResources::HostResources(provider::Provider& provider, const Plan& of, const Demand& needed)
    : plan(of),
      demand(needed),
      provider_(provider),
      domain_(provider.add_domain(std::max<std::uint64_t>(demand.requests, 1), demand.shared_receives)) {
  const std::size_t first_part = slot_bytes_for(demand.outgoing_bytes);
  outgoing_ = allocate(first_part + slot_bytes_for(demand.incoming_bytes));
  incoming_ = outgoing_.from(first_part);
  if (plan.carries_payloads) Pattern(plan.seed, 0, 0).fill(outgoing_.first(first_part));
}

MemoryArea HostResources::allocate(std::size_t bytes) {
  const MutableBytes memory = buffers_.emplace_back(provider_.allocate(bytes)).bytes();
  // Untouched pages would fault during the run.
  if (plan.carries_payloads) std::ranges::fill(memory, 0);
  const Access access = Access::local_write | Access::remote_write | Access::remote_read | Access::remote_atomic;
  return {memory.data(), domain_->add_region(memory, access)};
}

FlowQp& HostResources::add_qp(FlowQp qp, const QpCapacity& capacity) {
  qp.index = qps_.size();
  const Group& group = plan.group_of(qp.flow);
  const auto number = group.first_qp ? std::optional(*group.first_qp + qp.index_in_flow) : std::nullopt;
  qp.endpoint = domain_->add_endpoint(group.load.transport, capacity, number);
  return qps_.emplace_back(std::move(qp));
}

}  // namespace uroce::flows
