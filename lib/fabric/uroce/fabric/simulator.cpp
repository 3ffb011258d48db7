#include "simulator.hpp"

#include <stdexcept>

#include <uroce/engine/engine.hpp>
#include <uroce/fabric/host_link.hpp>

namespace uroce::fabric {

Simulator::Simulator(Topology topology, const SimulatorOptions& options)
    : network_(std::move(topology), options.seed, Network::PausesObeyedBy::host) {
  const Topology& layout = network_.topology();
  const Duration round_trip = longest_round_trip(layout);
  for (NodeId index = 0; index < layout.host_count; ++index) {
    MacAddress mac{{2}};
    store_be16(&mac.bytes[4], index + 1);
    network_.addresses().add(index, mac, address(index));
    std::unique_ptr<Link> link = std::make_unique<HostLink>(network_, index, mac, options.carries_payloads);
    EngineSettings settings = host_settings(layout, link->bits_per_second(), round_trip);
    if (options.configure) options.configure(index, settings);
    if (options.wrap_link) link = options.wrap_link(index, std::move(link));
    hosts_.push_back(std::make_unique<Node>(
        std::move(link), control::Interface{.vlan = options.vlan, .subnets = {subnet_of(layout, index)}},
        (options.seed << 16) + index, settings));
    transport::Environment& environment = hosts_.back()->device.engine().environment();
    environment.carries_payloads = environment.uses_fast_path = options.carries_payloads;
    hosts_.back()->device.set_progress([this, index](Time deadline) {
      if (deadline <= hosts_[index]->device.now()) wake_all();
      if (deadline >= end_of_time && network_.deadline() == never)
        throw std::runtime_error("the wait cannot end: nothing is left to happen");
      // The device measures its timeout by its own polls.
      if (!poll_next(deadline >= end_of_time ? network_.deadline() : deadline) && now() >= deadline) wake(index);
      run_to(now());
    });
  }
}

Subnet subnet_of(const Topology& topology, NodeId host) {
  Subnet subnet = Subnet::parse(topology.uses_ipv6() ? "2001:db8::/64" : "192.0.2.0/24");
  store_be16(&subnet.address.bytes[14], load_be16(&subnet.address.bytes[14]) + host + 1);
  return subnet;
}

bool Simulator::run_until(const std::function<bool()>& done, Duration limit) {
  const Time end = now() + std::min(limit, end_of_time);
  wake_all();
  while (!done())
    if (!poll_next(end)) return false;
  return true;
}

void Simulator::run_to(Time end) {
  while (poll_next(end)) {
  }
}

bool Simulator::poll_next(Time limit) {
  const std::optional<NodeId> due = network_.advance(limit);
  if (!due) return false;
  Node& node = *hosts_[*due];
  network_.wake(*due, node.device.poll(now(), node.step));
  return true;
}

void Simulator::wake_all() {
  for (NodeId host = 0; host < hosts_.size(); ++host) wake(host);
}

}  // namespace uroce::fabric
