#pragma once

#include <algorithm>
#include <vector>

#include <uroce/base/pinned.hpp>
#include <uroce/base/time.hpp>
#include <uroce/control/messages.hpp>

namespace uroce::control {

/// This end's addresses on one link.
struct Interface {
  MacAddress mac{};
  std::uint32_t mtu = 1500;
  Vlan vlan{};
  std::vector<Subnet> subnets{};
  /// At most one of each family is used.
  std::vector<IpAddress> gateways{};
  /// The link carries every address of the host. `subnets` has those of the moment, and a daemon follows the changes.
  bool has_host_addresses = false;

  /// Whether it leads to other hosts.
  bool has_wire() const { return has_host_addresses || !subnets.empty(); }
  bool holds(const IpAddress& address) const {
    return std::ranges::any_of(subnets, [&](const Subnet& subnet) { return subnet.address == address; });
  }
};

/// The result of a route lookup, which may still be in progress.
struct Route {
  Failure failure = Failure::none;
  /// Anything but `never` means that the answer is not known yet.
  Time ask_again = never;
  IpAddress source{};
  MacAddress next_hop{};
  std::optional<IpAddress> gateway{};
};

/// Finds the route to a unicast address on one link, without blocking.
class Router : Pinned {
 public:
  /// A neighbour that is silent for this long is given up.
  static constexpr Duration resolve_timeout = std::chrono::seconds(4);

  virtual ~Router() = default;
  virtual Route find(const IpAddress& destination, Time now) = 0;
  /// An ARP or ICMP frame has arrived.
  virtual void on_frame(const wire::Ethernet& /*ethernet*/, Time /*now*/) {}
};

}  // namespace uroce::control
