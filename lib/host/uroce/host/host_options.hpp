#pragma once

#include <uroce/engine/settings.hpp>
#include <uroce/host/link_spec.hpp>
#include <uroce/link/impairment.hpp>
#include <uroce/link/link.hpp>

namespace uroce {

inline constexpr std::size_t max_ports = 4;

/// The settings of one port.
struct HostOptions {
  LinkSpec link{};
  /// With none, a udp link, a kernel interface or a ConnectX uses the kernel's addresses, routes and neighbours.
  std::vector<Subnet> addresses{};
  std::vector<IpAddress> gateways{};
  Vlan vlan{};
  /// A CPU for each lcore: at most 16, and one may repeat. With none, there is one lcore, on the first CPU that this
  /// thread may use and no other port has, or for a NIC the first such on its NUMA node.
  std::vector<unsigned> cpus{};
  /// Idle lcores neither sleep nor yield.
  bool busy_poll = false;
  /// DPDK starts once, with those of all ports.
  std::vector<std::string> eal_arguments{};
  /// A pcap file of the frames as the engine sees them: sent ones before any impairment, received ones after.
  std::string capture_path{};
  std::optional<Impairment> impairment{};
  /// Puts a link of the caller's around each lcore's. It is called once per lcore, in order, and the wrapper sees each
  /// frame once, on the lcore that owns it.
  std::function<std::unique_ptr<Link>(std::unique_ptr<Link>)> wrap_link{};
  /// Takes sentences for the user, such as that there are no hugepages.
  std::function<void(std::string_view)> on_note = [](std::string_view) {};
  /// The lcores divide `link_window_bytes` among them.
  EngineSettings engine{};
  /// The subnets with which a udp link exchanges frames. With none, those that the host is directly on.
  std::vector<Subnet> allow{};

  /// Throws std::invalid_argument for what is wrong whatever the machine.
  void validate() const;
  /// The same, if it has no address and cannot share the kernel's.
  void check_has_address(bool kernel_has_port) const;
  std::size_t lcore_count() const { return std::max<std::size_t>(cpus.size(), 1); }
};

/// Throws std::invalid_argument unless `port` can be on one host with the ports before it.
void check_further_port(const HostOptions& port, std::span<const HostOptions> earlier);

/// "192.0.2.1/24". Throws std::invalid_argument, also if the prefix length is missing.
Subnet parse_port_address(std::string_view text);
/// What the ends of a memory link use unless told otherwise: host 1 serves, and host 2 connects. Each further port of
/// a host adds 10.
std::vector<Subnet> memif_addresses(int host, std::size_t port = 0);

}  // namespace uroce
