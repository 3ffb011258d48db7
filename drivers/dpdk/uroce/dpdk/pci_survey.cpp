#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>

#include <uroce/mlx5/policy.hpp>
#include <uroce/mlx5/system_files.hpp>

#include "port.hpp"

namespace uroce::dpdk {
namespace {

void require_driver_for_dpdk(const mlx5::PciDevice& nic) {
  if (mlx5::is_mlx5(nic)) {
    mlx5::require_usable(nic);
    return;
  }
  constexpr std::array<std::string_view, 3> drivers{"vfio-pci", "uio_pci_generic", "igb_uio"};
  if (std::ranges::find(drivers, nic.driver) == drivers.end())
    throw std::runtime_error(fmt::format(
        "{} is bound to {}, and DPDK needs vfio-pci; take it from the kernel with `{}`, and see `uroce doctor`",
        nic.address, nic.driver.empty() ? "no driver" : nic.driver, mlx5::bind_command(nic, "vfio-pci")));
}

void require_hugepages(const std::filesystem::path& sysfs) {
  if (free_hugepage_bytes(sysfs) == 0)
    throw std::runtime_error(
        "a NIC needs hugepages, and none are free; reserve some with `sudo sysctl vm.nr_hugepages=512`, and see "
        "`uroce doctor`");
}

std::vector<unsigned> cpus_of_node(const std::filesystem::path& sysfs, unsigned node) {
  std::vector<unsigned> cpus;
  for (const std::string& name : mlx5::list_names(sysfs / fmt::format("devices/system/node/node{}", node)))
    if (unsigned cpu = 0; std::sscanf(name.c_str(), "cpu%u", &cpu) == 1) cpus.push_back(cpu);
  std::ranges::sort(cpus);
  return cpus;
}

}  // namespace

std::uint64_t free_hugepage_bytes(const std::filesystem::path& sysfs) {
  const std::filesystem::path sizes = sysfs / "kernel/mm/hugepages";
  std::uint64_t bytes = 0;
  for (const std::string& name : mlx5::list_names(sizes))
    if (std::size_t kibibytes = 0; std::sscanf(name.c_str(), "hugepages-%zukB", &kibibytes) == 1)
      bytes += mlx5::read_number(sizes / name / "free_hugepages").value_or(0) * (kibibytes << 10);
  return bytes;
}

PortSurvey survey_pci(const std::string& address, std::size_t lcores, const std::filesystem::path& sysfs) {
  const auto nic = mlx5::PciDevice::describe(address, sysfs);
  require_driver_for_dpdk(nic);
  require_hugepages(sysfs);
  PortSurvey survey{.pci_device = nic.address};
  if (nic.numa_node) survey.local_cpus = cpus_of_node(sysfs, *nic.numa_node);
  if (mlx5::is_mlx5(nic)) {
    survey.kernel_interface = nic.interface_name;
    survey.pci_device += ',' + mlx5::device_arguments(lcores);
  }
  return survey;
}

}  // namespace uroce::dpdk
