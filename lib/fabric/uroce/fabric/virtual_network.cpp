#include "virtual_network.hpp"

#include <stdexcept>

namespace uroce::fabric {

VirtualNetwork::Node::Node(std::unique_ptr<Link> on, control::Interface interface, std::uint64_t seed,
                           const EngineSettings& settings)
    : link(std::move(on)),
      plane(seeded_entropy(2 * seed)),
      device(allocator, channel, seeded_entropy(2 * seed + 1), settings) {
  interface.mac = link->mac();
  interface.mtu = link->mtu();
  plane.add_interface(interface);
  device.add_link(*link, {interface.subnets, interface.vlan});
}

VirtualNetwork::Node& VirtualNetwork::add(std::unique_ptr<Link> link, control::Interface interface,
                                          const EngineSettings& settings) {
  Node& node = *nodes_.emplace_back(
      std::make_unique<Node>(std::move(link), std::move(interface), (seed_ << 16) + nodes_.size(), settings));
  node.device.set_progress([this](Time deadline) {
    if (!advance(deadline)) throw std::runtime_error("the wait cannot end: nothing is left to happen");
  });
  return node;
}

bool VirtualNetwork::run_until(const std::function<bool()>& done, Duration limit) {
  const Time deadline = limit >= never - now_ ? never : now_ + limit;
  poll_all();
  while (!done())
    if (now_ >= deadline || !advance(deadline)) return false;
  return true;
}

bool VirtualNetwork::advance(Time deadline) {
  const Time next = std::min(next_due_, deadline);
  if (next == never) return false;
  now_ = std::max(now_, next);
  poll_all();
  return true;
}

void VirtualNetwork::poll_all() {
  next_due_ = never;
  for (const auto& node : nodes_) next_due_ = std::min(next_due_, node->device.poll(now_, node->step));
  // A node that was polled early has not seen what later ones sent to it.
  for (const auto& node : nodes_) next_due_ = std::min(next_due_, node->link->deadline());
}

}  // namespace uroce::fabric
