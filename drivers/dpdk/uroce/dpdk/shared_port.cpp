#include "shared_port.hpp"

#include <algorithm>
#include <utility>

#include "port_link.hpp"

namespace uroce::dpdk {
namespace {

/// The list changes only while no lcore runs. The mutex is held during the check of any of them.
struct {
  std::vector<SharedPort*> ports;
  std::mutex mutex;
} checking_alone;

}  // namespace

SharedPort::~SharedPort() { std::erase(checking_alone.ports, this); }

std::vector<std::unique_ptr<Link>> SharedPort::make_links(const std::shared_ptr<SharedPort>& port) {
  std::vector<std::unique_ptr<Link>> links(port->lcores());
  port->links_.resize(port->lcores());
  for (std::size_t lcore = 0; lcore < port->lcores(); ++lcore) links[lcore] = std::make_unique<PortLink>(port, lcore);
  port->use_rings(Rings(port->device().queues().receive), {});
  if (!port->traits_.checks_alone) return links;
  checking_alone.ports.push_back(port.get());
  if (port->lcores() > 1 || checking_alone.ports.size() > 1)
    for (const SharedPort* each : checking_alone.ports)
      for (PortLink* link : each->links_) link->guard_bursts();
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

  std::vector<std::unique_lock<std::mutex>> pause;
  if (traits_.checks_alone) {
    pause.emplace_back(checking_alone.mutex);
    for (SharedPort* port : checking_alone.ports)
      for (Guard& guard : std::span(port->guards_).first(port->lcores())) pause.emplace_back(guard.mutex);
  }
  const Status status = check(now);
  if (std::exchange(up_, status.up) != status.up)
    for (PortLink* link : links_)
      if (link != nullptr) link->set_up(status.up);
  return now + status.check_again_in;
}

}  // namespace uroce::dpdk
