#pragma once

#include <uroce/api/uroce.hpp>
#include <uroce/host/lcore.hpp>
#include <uroce/host/link_spec.hpp>
#include <uroce/link/impairment.hpp>

namespace uroce {
namespace control {
struct Interface;
}

struct HostOptions {
  LinkSpec link{};
  /// With none, a udp link, a kernel interface or a ConnectX uses the kernel's addresses, routes and neighbours.
  std::vector<Subnet> addresses{};
  std::vector<IpAddress> gateways{};
  Vlan vlan{};
  /// A CPU for each lcore: at most 16, and one may repeat. With none, there is one lcore, on the first CPU that this
  /// thread may use, or for a NIC the first on its NUMA node.
  std::vector<unsigned> cpus{};
  /// Idle lcores neither sleep nor yield.
  bool busy_poll = false;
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
};

/// "192.0.2.1/24". Throws std::invalid_argument, also if the prefix length is missing.
Subnet parse_port_address(std::string_view text);
/// What the ends of a memory link use unless told otherwise: host 1 serves, and host 2 connects.
std::vector<Subnet> memif_addresses(int host);

/// Owns a DPDK port, with a device on each lcore and one control thread. A process has at most one. The thread that
/// makes it becomes lcore 0.
///
/// Inside `on_each_lcore`, a device belongs to its lcore's thread. Outside, all belong to the host's thread, and `run`
/// or a blocking call on any of them polls them all.
class Host : Pinned {
 public:
  /// Throws std::invalid_argument for bad options, and std::runtime_error if the port cannot be had.
  explicit Host(const HostOptions& options);
  /// Waits a moment for peers to confirm that connections are closed.
  ~Host();

  std::size_t lcore_count() const { return group_.lcores.size(); }
  Lcore& lcore(std::size_t index) { return *group_.lcores.at(index); }
  /// The index of the lcore that must own a QP whose number the user chooses.
  std::size_t lcore_of(std::uint32_t qp_number) const;
  /// Runs `work` on all lcores at once, and polls those that have finished until all have. Rethrows the first
  /// exception.
  void on_each_lcore(const std::function<void(Lcore&)>& work);

  // Lcore 0's.
  Device& device() { return group_.lcores.front()->device(); }
  const Link& link() const { return group_.lcores.front()->link(); }
  void run(auto&& step, auto&& done) { group_.lcores.front()->run(step, done); }

  const std::vector<Subnet>& addresses() const;
  const control::Interface& interface() const;
  /// A further channel to the control plane, for one lcore to use on behalf of other processes.
  control::Channel& guest_channel();
  /// Completes the capture file. Throws std::runtime_error if it could not all be written.
  void end_capture();

 private:
  struct Resources;

  void poll_from_host_thread();

  std::unique_ptr<Resources> resources_;
  host::LcoreGroup group_;
};

}  // namespace uroce
