#pragma once

#include <optional>
#include <string>

#include "pci_device.hpp"

// What a NIC needs of the machine, and how DPDK's mlx5 driver is set up.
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
/// Throws std::runtime_error, with cause and remedy, if there is an obstacle to DPDK. That includes an interface that
/// is down, because DPDK would bring it up.
void require_usable(const PciDevice& device);

/// Why a NIC of any make cannot send straight from registered memory, as far as the machine decides it. Empty if it
/// can, in which case DPDK must be told to give the NIC virtual addresses.
std::string zero_copy_obstacle(const PciDevice& device);

/// The shell command that moves a device of any make to another kernel driver.
std::string bind_command(const PciDevice& device, std::string_view driver);

}  // namespace uroce::mlx5
