#include "host_options.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>
#include <uroce/link/qp_owners.hpp>
#include <uroce/mlx5/pci_device.hpp>

namespace uroce {
namespace {

void check_udp_options(const HostOptions& options) {
  const auto refuse = [&](bool is_given, std::string_view setting, std::string_view reason) {
    if (is_given) throw std::invalid_argument(fmt::format("leave out {}: {}", setting, reason));
  };
  const bool is_udp = options.link.is_udp();
  refuse(!is_udp && !options.allow.empty(), "allow", "only a udp link has a list of allowed subnets");
  refuse(is_udp && !options.gateways.empty(), "gateway", "a udp link has the kernel's routes");
  refuse(is_udp && options.vlan.tagged(), "vlan and priority",
         "a udp link cannot tag frames, but it can use the kernel's interface on the VLAN, as in udp:eth0.100");
  refuse(is_udp && options.engine.pfc.priorities != 0, "pfc", "a udp link cannot send or receive pause frames");
}

/// Sockets with different addresses may share an interface.
bool is_same_link(const LinkSpec& one, const LinkSpec& other) {
  if (one.kind != other.kind || one.is_udp()) return false;
  if (one.kind != LinkSpec::Kind::pci) return one.name == other.name;
  return mlx5::parse_pci_address(one.name) == mlx5::parse_pci_address(other.name);
}

}  // namespace

void HostOptions::validate() const {
  check_udp_options(*this);
  check_range("the VLAN", vlan.id, 0, 4094);
  check_range("the VLAN priority", vlan.priority, 0, 7);
  for (const Subnet& subnet : addresses)
    if (subnet.address.is_zero() || subnet.address.is_multicast())
      throw std::invalid_argument(fmt::format("{} cannot be a port's address; give a unicast one", subnet.to_string()));
  for (const IpAddress& gateway : gateways)
    if (!gateway.is_link_local() && std::ranges::none_of(addresses, [&](auto& own) { return own.contains(gateway); }))
      throw std::invalid_argument(
          fmt::format("the gateway {} is on none of this port's subnets; give an address such as 192.0.2.2/24",
                      gateway.to_string()));
  // Only the machine can tell whether the kernel has a NIC too.
  check_has_address(link.kind == LinkSpec::Kind::iface || link.kind == LinkSpec::Kind::pci);
  check_range("the number of lcores", lcore_count(), 1, QpOwners::max_lcores);
}

void HostOptions::check_has_address(bool kernel_has_port) const {
  if (addresses.empty() && !link.is_udp() && (!kernel_has_port || vlan.id != 0))
    throw std::invalid_argument(fmt::format("{} needs an address{}; give one such as 192.0.2.2/24",
                                            printable(link.to_string()), vlan.id != 0 ? " on a VLAN" : ""));
}

void check_further_port(const HostOptions& port, std::span<const HostOptions> earlier) {
  check_range("the number of ports", earlier.size() + 1, 1, max_ports);
  for (const HostOptions& other : earlier) {
    if (port.link.kind == LinkSpec::Kind::sim || other.link.kind == LinkSpec::Kind::sim)
      throw std::invalid_argument("a sim link has a clock of its own, so it must be the only link");
    if (is_same_link(port.link, other.link))
      throw std::invalid_argument(
          fmt::format("two ports have the link {}; give each its own", printable(port.link.to_string())));
    for (const Subnet& own : port.addresses)
      if (!own.address.is_link_local() && std::ranges::count(other.addresses, own.address, &Subnet::address) != 0)
        throw std::invalid_argument(
            fmt::format("two ports have the address {}; give each its own", own.address.to_string()));
  }
}

Subnet parse_port_address(std::string_view text) {
  const Subnet subnet = Subnet::parse(text);
  if (text.find('/') == std::string_view::npos)
    throw std::invalid_argument(fmt::format("add the subnet's prefix length, as in {}/{}", subnet.address.to_string(),
                                            subnet.address.is_v4() ? 24 : 64));
  return subnet;
}

std::vector<Subnet> memif_addresses(int host, std::size_t port) {
  const std::size_t last = host + 10 * port;
  return {Subnet::parse(fmt::format("192.0.2.{}/24", last)), Subnet::parse(fmt::format("2001:db8::{}/64", last))};
}

}  // namespace uroce
