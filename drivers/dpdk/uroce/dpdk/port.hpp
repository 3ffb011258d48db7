#pragma once

#include <filesystem>
#include <functional>
#include <memory>
#include <vector>

#include <uroce/link/link.hpp>

// The kinds of port that DPDK drives. Start the `Runtime` before opening one.
namespace uroce::dpdk {

/// What is known of a port before DPDK starts.
struct PortSurvey {
  /// The kernel's interface on the same port, if it has one.
  std::string kernel_interface{};
  /// The CPUs on the device's NUMA node. Empty if none is nearer than another.
  std::vector<unsigned> local_cpus{};
  /// For `RuntimeSettings`.
  std::string pci_device{};
};

/// Throws std::runtime_error unless the device exists, its kernel driver lets DPDK use it, and hugepages are free.
PortSurvey survey_pci(const std::string& address, std::size_t lcores, const std::filesystem::path& sysfs = "/sys");

std::uint64_t free_hugepage_bytes(const std::filesystem::path& sysfs = "/sys");

/// Work that makes system calls or waits for firmware, and so is kept off the lcores.
struct ControlTask {
  std::function<void()> run{};
  /// It runs whenever this is readable. Without one, it runs once in each `period`.
  int descriptor = -1;
  Duration period{};
};

struct PortSettings {
  std::size_t lcores = 1;
  /// For links that have no MAC address of their own, such as memif.
  MacAddress mac{};
  /// The addresses for which uroce answers ARP and ping itself. A NIC that the kernel shares must be told them.
  std::vector<IpAddress> own_addresses{};
  /// Takes sentences for the user.
  std::function<void(std::string_view)> on_note = [](std::string_view) {};
  /// The user has asked for PFC.
  bool lossless = false;
  /// The VLAN of `own_addresses`, and whether the kernel has an interface on it too.
  std::uint16_t vlan = 0;
  bool kernel_is_on_vlan = false;
  /// Runs a task on the control thread until the result is released. A NIC needs it.
  std::function<std::shared_ptr<void>(ControlTask)> start_task{};
};

/// A link for each lcore. A frame may arrive on any of them, whichever lcore owns its QP.
///
/// Opening never waits for a peer: `up()` says when one is there. The port notices that a peer has come or gone inside
/// the first link's `receive`, so poll that while it is down too.
using PortLinks = std::vector<std::unique_ptr<Link>>;

/// Shared memory with the one other process that opens `name`. Either may start first, die and come back.
PortLinks open_memif(const std::string& name, const PortSettings& settings);
/// A kernel interface, shared with the kernel through DPDK's af_packet driver.
PortLinks open_iface(const std::string& name, const PortSettings& settings);
/// A NIC, with a queue pair for each lcore if it has that many. A ConnectX is shared with the kernel.
PortLinks open_pci(const std::string& address, const PortSettings& settings);
/// Any other DPDK device, from its device arguments.
PortLinks open_vdev(const std::string& arguments, const PortSettings& settings);

/// Why a link of any driver, not yet wrapped, copies every payload that it sends. Empty if it need not.
std::string zero_copy_obstacle(const Link& link);

}  // namespace uroce::dpdk
