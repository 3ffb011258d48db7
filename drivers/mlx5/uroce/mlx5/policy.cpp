#include "policy.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <stdexcept>

namespace uroce::mlx5 {
namespace {

constexpr std::uint16_t mellanox = 0x15B3;
constexpr std::string_view kernel_driver = "mlx5_core";
/// From this many queues on, the driver copies frames into their descriptors by itself.
constexpr unsigned default_inlining_queues = 8;

struct Model {
  std::uint16_t device;
  std::string_view name;
};

constexpr auto models = std::to_array<Model>({
    {0x1013, "ConnectX-4"},
    {0x1014, "ConnectX-4 VF"},
    {0x1015, "ConnectX-4 Lx"},
    {0x1016, "ConnectX-4 Lx VF"},
    {0x1017, "ConnectX-5"},
    {0x1018, "ConnectX-5 VF"},
    {0x1019, "ConnectX-5 Ex"},
    {0x101A, "ConnectX-5 Ex VF"},
    {0x101B, "ConnectX-6"},
    {0x101C, "ConnectX-6 VF"},
    {0x101D, "ConnectX-6 Dx"},
    {0x101E, "ConnectX VF"},
    {0x101F, "ConnectX-6 Lx"},
    {0x1021, "ConnectX-7"},
    {0x1023, "ConnectX-8"},
    {0xA2D2, "BlueField"},
    {0xA2D6, "BlueField-2"},
    {0xA2DC, "BlueField-3"},
});

const Model* find_model(const PciDevice& device) {
  const auto* const found = std::ranges::find(models, device.device, &Model::device);
  return device.vendor == mellanox && found != models.end() ? found : nullptr;
}

std::string roce_command(const PciDevice& device, bool enable) {
  if (device.has_roce_file)
    return fmt::format("echo {:d} | sudo tee /sys/bus/pci/devices/{}/roce_enable", enable, device.address);
  return fmt::format(
      "sudo devlink dev param set pci/{0} name enable_roce value {1} cmode driverinit && "
      "sudo devlink dev reload pci/{0}",
      device.address, enable);
}

}  // namespace

bool is_mlx5(const PciDevice& device) { return device.driver == kernel_driver || find_model(device) != nullptr; }

std::string model_name(const PciDevice& device) {
  const Model* model = find_model(device);
  return model != nullptr ? std::string(model->name) : fmt::format("{:04x}:{:04x}", device.vendor, device.device);
}

std::string device_arguments(unsigned queues) {
  // The rules need Direct Verbs. Multi-packet receive queues suit frames far smaller than a path MTU.
  // With delay_drop a full ring fills the port's buffer, which pauses the link. A NIC without it ignores the argument.
  std::string arguments = "dv_flow_en=1,mprq_en=0,delay_drop=1";
  // An ACK or a small request inside its descriptor saves the NIC a read over PCIe. Larger frames are not worth the
  // copy while there are few cores.
  if (queues < default_inlining_queues) arguments += ",txqs_min_inline=0,txq_inline_max=128,txq_inline_mpw=128";
  return arguments;
}

std::string zero_copy_obstacle(const PciDevice& device) {
  // Linux puts a program's mappings just below 2^47.
  constexpr unsigned program_address_bits = 47;
  // A ConnectX translates addresses by itself, through its memory keys.
  if (is_mlx5(device)) return "";
  if (device.driver == "uio_pci_generic" || device.driver == "igb_uio")
    return fmt::format("{} gives the NIC physical addresses; bind it to vfio-pci", device.driver);
  if (!device.iommu_group || device.iommu_is_fake)
    return "with no IOMMU the NIC needs physical addresses; turn on VT-d or AMD-Vi";
  if (const unsigned bits = device.iommu_address_bits.value_or(program_address_bits); bits < program_address_bits)
    return fmt::format("the IOMMU translates addresses of {} bits, and a program's have {}", bits,
                       program_address_bits);
  return "";
}

std::string bind_command(const PciDevice& device, std::string_view driver) {
  return fmt::format("sudo modprobe {0} && sudo dpdk-devbind.py --bind={0} {1}", driver, device.address);
}

std::optional<Obstacle> find_obstacle(const PciDevice& device, Use use) {
  if (device.driver != kernel_driver)
    return Obstacle{"driver",
                    fmt::format("it is bound to {}, but a ConnectX must stay with {}",
                                device.driver.empty() ? "no driver" : device.driver, kernel_driver),
                    bind_command(device, kernel_driver)};
  if (device.rdma_device.empty() || device.verbs_node.empty())
    return Obstacle{"driver", "it has no verbs device", "sudo modprobe -a mlx5_ib ib_uverbs"};
  if (device.infiniband)
    return Obstacle{"link_type", "its port is set to InfiniBand, and RoCE needs Ethernet (a change takes a reboot)",
                    fmt::format("sudo mstconfig -d {} set LINK_TYPE_P{}=ETH", device.address,
                                device.address.ends_with('1') ? 2 : 1)};
  if (use == Use::dpdk && device.roce_enabled == true)
    return Obstacle{"enable_roce", "the NIC's own RoCE is on and holds UDP port 4791", roce_command(device, false)};
  if (use == Use::verbs && device.roce_enabled == false)
    return Obstacle{"enable_roce", "the NIC's own RoCE is off, and verbs need it", roce_command(device, true)};
  return std::nullopt;
}

void require_usable(const PciDevice& device) {
  std::optional<Obstacle> obstacle = find_obstacle(device, Use::dpdk);
  if (!obstacle && device.interface_name.empty())
    obstacle = {"link", "it has no interface in this network namespace", "ip netns exec NAMESPACE uroce ..."};
  if (!obstacle && device.interface_is_down)
    obstacle = {"link", device.interface_name + " is down",
                fmt::format("sudo ip link set {} up", device.interface_name)};
  if (obstacle)
    throw std::runtime_error(fmt::format("cannot use the {} at {}: {}; run `{}`", model_name(device), device.address,
                                         obstacle->cause, obstacle->remedy));
}

}  // namespace uroce::mlx5
