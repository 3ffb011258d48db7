#pragma once

#include <optional>
#include <string>

#include "pci_device.hpp"

// Opening a ConnectX port, where `is_mlx5(device)`:
//   require_usable(device);
//   probe device.address + "," + device_arguments(queues);
//   isolate_flows(port);
//   configure the port, set up its queues and start it, leaving its MTU, MAC and promiscuity as the kernel has them;
//   PortFlows flows(port, {...}), to be destroyed before the port stops.
namespace uroce::mlx5 {

/// A ConnectX-4 or later, whichever driver is bound. It stays with its kernel driver and needs no vfio.
bool is_mlx5(const PciDevice& device);
/// "ConnectX-7", or the IDs of a device that is not known by name.
std::string model_name(const PciDevice& device);

/// "key=value,...", to follow the PCI address.
std::string device_arguments(unsigned queues);

/// Why an mlx5 device cannot be used, and the shell command that changes that.
struct Obstacle {
  /// "driver", "link_type" or "enable_roce".
  std::string subject;
  std::string cause;
  std::string remedy;
};

/// Who runs the RoCE protocol: uroce, through DPDK, or the NIC, through verbs.
enum class Use : std::uint8_t { dpdk, verbs };

/// The first thing in the way.
std::optional<Obstacle> find_obstacle(const PciDevice& device, Use use);
/// Throws std::runtime_error, with cause and remedy, if there is an obstacle to DPDK.
void require_usable(const PciDevice& device);

/// The shell command that moves a device of any make to another kernel driver.
std::string bind_command(const PciDevice& device, std::string_view driver);

}  // namespace uroce::mlx5
