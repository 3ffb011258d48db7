#include "site.hpp"

#include <algorithm>

#include <uroce/traffic/pattern.hpp>

namespace uroce::flows {

void Demand::add(const Needs& needs) {
  qps += needs.qps;
  requests += std::uint64_t{needs.qps} * (needs.capacity.send_depth + needs.capacity.receive_depth);
  bytes += needs.bytes;
  scratch_bytes = std::max(scratch_bytes, needs.scratch_bytes);
}

Site::Site(provider::Provider& provider, const Plan& of, const Demand& demand)
    : plan(of), provider_(provider), domain_(provider.add_domain(std::max<std::uint64_t>(demand.requests, 1), 0)) {
  const std::size_t half = slot_bytes_for(demand.scratch_bytes);
  outgoing_ = allocate(2 * half);
  incoming_ = outgoing_.from(half);
  traffic::Pattern(plan.seed, 0, 0).fill(outgoing_.first(half));
}

Area Site::allocate(std::size_t bytes) {
  const MutableBytes memory = buffers_.emplace_back(provider_.allocate(bytes)).bytes();
  // Untouched pages would fault during the run.
  std::ranges::fill(memory, 0);
  const Access access = Access::local_write | Access::remote_write | Access::remote_read | Access::remote_atomic;
  return {memory.data(), domain_->add_region(memory, access)};
}

Channel& Site::add_channel(Channel channel, const QpCapacity& capacity) {
  channel.index = channels_.size();
  channel.endpoint = domain_->add_endpoint(QpType::rc, capacity);
  return channels_.emplace_back(std::move(channel));
}

}  // namespace uroce::flows
