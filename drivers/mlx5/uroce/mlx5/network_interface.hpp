#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// /sys shows the interfaces of the network namespace that mounted it, which after `unshare` or `nsenter` is another
// one. So for "/sys" these calls ask the kernel instead. Any other `sysfs` is a copy of a machine's files, and is read.
namespace uroce::mlx5 {

/// No text holds a control character.
struct NetworkInterface {
  std::string name{};
  /// An ARPHRD_ value.
  unsigned type = 0;
  /// IFF_ bits.
  unsigned flags = 0;
  bool has_carrier = false;
  std::uint32_t mtu = 0;
  std::optional<std::uint64_t> megabits{};
  /// "02:00:00:00:00:01".
  std::string mac{};
  /// For a NIC, its PCI address.
  std::string bus_address{};
  /// "p0" for a port, and "pf0vf1" for the representor of a virtual function.
  std::string port_name{};
};

/// Those of this thread's network namespace, by name. Throws std::runtime_error if the kernel does not answer.
std::vector<NetworkInterface> network_interfaces(const std::filesystem::path& sysfs = "/sys");
std::optional<NetworkInterface> find_interface(const std::string& name, const std::filesystem::path& sysfs = "/sys");

}  // namespace uroce::mlx5
