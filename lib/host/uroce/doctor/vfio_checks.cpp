#include <fmt/format.h>

#include <algorithm>
#include <array>

#include <uroce/mlx5/system_files.hpp>

#include "checks.hpp"

namespace uroce::doctor {
namespace {

/// vfio hands out a whole IOMMU group, and only if no driver in it does DMA.
constexpr auto harmless_drivers = std::to_array<std::string_view>({"", "vfio-pci", "pci-stub", "pcieport"});

Finding check_binding(const mlx5::PciDevice& device) {
  const std::string model = mlx5::model_name(device);
  if (device.driver == "vfio-pci") return {"driver", Severity::ok, model + " on vfio-pci"};
  std::string message = fmt::format("{} is bound to {}, and DPDK needs vfio-pci", model,
                                    device.driver.empty() ? "no driver" : device.driver);
  if (!device.interface_name.empty()) message += fmt::format("; the kernel will lose {}", device.interface_name);
  return {"driver", Severity::error, message, mlx5::bind_command(device, "vfio-pci")};
}

Findings check_iommu_group(const System& system, const mlx5::PciDevice& device, unsigned group) {
  const std::filesystem::path folder = system.path(fmt::format("sys/kernel/iommu_groups/{}", group));
  const bool unsafe = device.iommu_is_fake;
  Findings findings;
  for (const std::string& address : mlx5::list_names(folder / "devices")) {
    const std::string driver = mlx5::read_link_name(system.path("sys/bus/pci/devices/" + address) / "driver");
    if (address != device.address && std::ranges::count(harmless_drivers, driver) == 0)
      findings.push_back({"iommu", Severity::error,
                          fmt::format("group {} also holds {}, which {} must give up", group, address, driver),
                          mlx5::bind_command({.address = shell_word(address)}, "vfio-pci")});
  }
  if (unsafe)
    findings.push_back({"iommu", Severity::warning, "vfio runs without one, so the NIC can write to any memory"});
  if (findings.empty()) findings.push_back({"iommu", Severity::ok, fmt::format("group {}", group)});
  if (device.driver == "vfio-pci")
    findings.push_back(
        check_device_file(system, fmt::format("vfio/{}{}", unsafe ? "noiommu-" : "", group), "vfio-pci"));
  return findings;
}

}  // namespace

Finding check_zero_copy(const mlx5::PciDevice& device) {
  const std::string obstacle = mlx5::zero_copy_obstacle(device);
  if (obstacle.empty()) return {"zero_copy", Severity::ok, "the NIC can send straight from registered hugepages"};
  return {"zero_copy", Severity::note, "off: " + obstacle};
}

Findings check_vfio(const System& system, const mlx5::PciDevice& device) {
  if (device.driver == "uio_pci_generic" || device.driver == "igb_uio")
    return {{"driver", Severity::warning, device.driver + " needs root, and lets the NIC write to any memory",
             mlx5::bind_command(device, "vfio-pci")},
            check_nic_hugepages(system, device),
            check_zero_copy(device)};
  Findings findings{check_binding(device)};
  if (device.iommu_group)
    append(findings, check_iommu_group(system, device, *device.iommu_group));
  else
    findings.push_back({"iommu", Severity::error,
                        "off, and vfio needs it; enable VT-d or AMD-Vi in the firmware, run this, and reboot",
                        R"(echo 'GRUB_CMDLINE_LINUX="$GRUB_CMDLINE_LINUX intel_iommu=on iommu=pt"' | )"
                        "sudo tee /etc/default/grub.d/iommu.cfg && sudo update-grub"});
  append(findings, {check_lock_limit(system), check_nic_hugepages(system, device), check_zero_copy(device)});
  return findings;
}

}  // namespace uroce::doctor
