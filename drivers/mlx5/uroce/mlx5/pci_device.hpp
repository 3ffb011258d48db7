#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace uroce::mlx5 {

/// "0000:03:00.0" from that or from "03:00.0", in either letter case. Throws std::invalid_argument.
std::string parse_pci_address(std::string_view text);

/// What sysfs says of a PCI function of any make. What it does not say is empty.
struct PciDevice {
  std::string address{};
  std::uint16_t vendor = 0;
  std::uint16_t device = 0;
  /// The kernel driver that is bound: "mlx5_core", "vfio-pci".
  std::string driver{};
  std::optional<unsigned> numa_node{};
  std::optional<unsigned> iommu_group{};
  /// The group is one that vfio has made up, and no IOMMU translates its addresses.
  bool iommu_is_fake = false;
  /// How wide an address the IOMMU translates. Only Intel's tells.
  std::optional<unsigned> iommu_address_bits{};
  /// The kernel's network interface, if it is in this network namespace: "enp3s0f0np0".
  std::string interface_name{};
  /// It has been set down, whatever its carrier.
  bool interface_is_down = false;
  /// The kernel's RDMA device: "mlx5_0". It and the rest are there only while mlx5_ib is loaded.
  std::string rdma_device{};
  /// The name in /dev/infiniband: "uverbs0".
  std::string verbs_node{};
  std::string firmware{};
  /// The port is set to InfiniBand rather than Ethernet.
  bool infiniband = false;
  /// Whether the NIC's own RoCE is running.
  std::optional<bool> roce_enabled{};
  /// The driver is an MLNX_OFED that switches RoCE through sysfs rather than devlink.
  bool has_roce_file = false;

  /// Throws std::invalid_argument for a bad address, and std::runtime_error if there is no such device.
  static PciDevice describe(std::string_view address, const std::filesystem::path& sysfs = "/sys");
  /// Every network controller, by address.
  static std::vector<PciDevice> network_devices(const std::filesystem::path& sysfs = "/sys");
};

}  // namespace uroce::mlx5
