#include "shared_port.hpp"

#include <algorithm>
#include <utility>

#include "port_link.hpp"

namespace uroce::dpdk {

std::vector<std::unique_ptr<Link>> SharedPort::make_links(const std::shared_ptr<SharedPort>& port) {
  std::vector<std::unique_ptr<Link>> links(port->lcores());
  port->links_.resize(port->lcores());
  for (std::size_t lcore = 0; lcore < port->lcores(); ++lcore) links[lcore] = std::make_unique<PortLink>(port, lcore);
  port->use_rings(Rings(port->device().queues().receive), {});
  return links;
}

void SharedPort::identify(const MacAddress& mac, std::uint32_t mtu, bool up) {
  mac_ = mac;
  mtu_ = std::min(mtu, max_link_mtu);
  up_ = up;
}

void SharedPort::use_rings(const Rings& receive, const Rings& transmit) {
  for (PortLink* link : links_)
    if (link != nullptr) link->use_rings(receive, transmit);
}

Time SharedPort::check_if_quiet(Time now) {
  Time quiet_from{};
  for (const PortLink* link : std::span(links_).subspan(1))
    if (link != nullptr) quiet_from = std::max(quiet_from, link->quiet_from());
  if (up_ && quiet_from > now) return quiet_from;

  std::array<std::unique_lock<std::mutex>, QpOwners::max_lcores> pause;
  for (std::size_t queue = 0; traits_.checks_alone && queue < device_->queues().transmit; ++queue)
    pause.at(queue) = std::unique_lock(guards_.at(queue).mutex);
  const Status status = check(now);
  if (std::exchange(up_, status.up) != status.up)
    for (PortLink* link : links_)
      if (link != nullptr) link->set_up(status.up);
  return now + status.check_again_in;
}

}  // namespace uroce::dpdk
