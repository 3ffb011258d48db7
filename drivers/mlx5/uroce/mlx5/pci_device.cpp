#include "pci_device.hpp"

#include <fmt/format.h>
#include <net/if.h>

#include <algorithm>
#include <cctype>
#include <stdexcept>

#include <uroce/base/text.hpp>

#include "network_interface.hpp"
#include "system_files.hpp"

namespace uroce::mlx5 {
namespace {

using Path = std::filesystem::path;

constexpr std::uint64_t network_class = 0x02;

/// In `shape`, x stands for a hexadecimal digit.
bool has_shape(std::string_view text, std::string_view shape) {
  return std::ranges::equal(text, shape, [](unsigned char letter, unsigned char slot) {
    return slot == 'x' ? std::isxdigit(letter) : letter == slot;
  });
}

std::string first_name(const Path& folder) {
  const std::vector<std::string> names = list_names(folder);
  return names.empty() ? "" : names.front();
}

/// In switchdev mode the representors of the virtual functions are listed beside the port's own interface.
void describe_interface(PciDevice& found, const std::vector<NetworkInterface>& interfaces) {
  const auto port = std::ranges::find_if(interfaces, [&](const NetworkInterface& interface) {
    return interface.bus_address == found.address && interface.port_name.find("pf") == std::string::npos;
  });
  if (port == interfaces.end()) return;
  found.interface_name = port->name;
  found.interface_is_down = (port->flags & IFF_UP) == 0;
}

void describe_rdma(PciDevice& found, const Path& folder) {
  found.rdma_device = first_name(folder / "infiniband");
  if (!found.rdma_device.empty()) {
    const Path rdma = folder / "infiniband" / found.rdma_device;
    found.verbs_node = first_name(folder / "infiniband_verbs");
    found.firmware = read_text(rdma / "fw_ver");
    found.infiniband = read_text(rdma / "ports/1/link_layer") == "InfiniBand";
    // With RoCE off the port has no GID table. devlink would give the value that the next reload will apply.
    if (!found.infiniband) found.roce_enabled = is_present(rdma / "ports/1/gids/0");
  }
  if (const auto enabled = read_number(folder / "roce_enable")) {
    found.has_roce_file = true;
    found.roce_enabled = *enabled != 0;
  }
}

void describe_iommu(PciDevice& found, const Path& folder) {
  if (const std::string group = read_link_name(folder / "iommu_group"); !group.empty())
    found.iommu_group = std::strtoul(group.c_str(), nullptr, 10);
  found.iommu_is_fake = read_text(folder / "iommu_group/name") == "vfio-noiommu";
  // Bits 16 to 21 of VT-d's capability register hold the width, less one.
  if (const std::string capabilities = read_text(folder / "iommu/intel-iommu/cap"); !capabilities.empty())
    found.iommu_address_bits = ((std::strtoull(capabilities.c_str(), nullptr, 16) >> 16) & 0x3F) + 1;
}

PciDevice describe_folder(const Path& folder, const std::vector<NetworkInterface>& interfaces) {
  PciDevice found{.address = folder.filename(),
                  .vendor = static_cast<std::uint16_t>(read_number(folder / "vendor").value_or(0)),
                  .device = static_cast<std::uint16_t>(read_number(folder / "device").value_or(0)),
                  .driver = read_link_name(folder / "driver"),
                  .numa_node = read_number(folder / "numa_node")};
  describe_interface(found, interfaces);
  describe_iommu(found, folder);
  describe_rdma(found, folder);
  return found;
}

}  // namespace

std::string parse_pci_address(std::string_view text) {
  std::string address = to_lower(trim(text));
  if (has_shape(address, "xx:xx.x")) address.insert(0, "0000:");
  if ((!has_shape(address, "xxxx:xx:xx.x") && !has_shape(address, "xxxxx:xx:xx.x")) || address.back() > '7')
    throw std::invalid_argument(fmt::format(
        R"("{}" is not a PCI address; give one that `lspci -D` lists, such as 0000:03:00.0)", printable(text)));
  return address;
}

PciDevice PciDevice::describe(std::string_view address, const Path& sysfs) {
  const std::string name = parse_pci_address(address);
  const Path folder = sysfs / "bus/pci/devices" / name;
  if (!is_present(folder))
    throw std::runtime_error(fmt::format("there is no PCI device {}; `uroce doctor` lists the NICs", name));
  return describe_folder(folder, network_interfaces(sysfs));
}

std::vector<PciDevice> PciDevice::network_devices(const Path& sysfs) {
  const Path bus = sysfs / "bus/pci/devices";
  const std::vector<NetworkInterface> interfaces = network_interfaces(sysfs);
  std::vector<PciDevice> devices;
  for (const std::string& name : list_names(bus))
    if (read_number(bus / name / "class").value_or(0) >> 16 == network_class)
      devices.push_back(describe_folder(bus / name, interfaces));
  return devices;
}

}  // namespace uroce::mlx5
