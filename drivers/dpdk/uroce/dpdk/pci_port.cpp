#include <fmt/format.h>
#include <rte_eal.h>
#include <rte_ethdev.h>

#include <algorithm>

#include <uroce/mlx5/policy.hpp>

#include "dma_table.hpp"
#include "kernel_interface.hpp"
#include "kernel_sharing.hpp"
#include "port.hpp"
#include "port_link.hpp"
#include "port_monitor.hpp"
#include "ring_size.hpp"

namespace uroce::dpdk {
namespace {

std::uint32_t mbuf_bytes_for(const std::optional<KernelInterface>& kernel) {
  // Many NICs round a receive buffer down to a power of two, and would split a full frame over two shorter ones.
  if (!kernel) return std::bit_ceil(buffer_bytes);
  // A shared port keeps the kernel's MTU, and the driver insists on buffers that hold a frame of that size.
  constexpr std::uint32_t overhead = wire::ethernet_bytes + wire::vlan_tag_bytes + wire::fcs_bytes;
  return std::max(buffer_bytes, kernel->mtu() + overhead);
}

std::unique_ptr<Device> attach_nic(const mlx5::PciDevice& nic, std::size_t lcores, std::uint32_t mbuf_bytes) {
  // virtio keeps a whole chain of three in one slot of its ring, and frees it only when it is given more frames.
  const unsigned transmit_mbufs = (mlx5::is_mlx5(nic) ? 1 : 3) * ring_descriptors;
  try {
    return std::make_unique<Device>(DeviceSettings{
        .arguments = mlx5::is_mlx5(nic) ? nic.address + ',' + mlx5::device_arguments(lcores) : nic.address,
        .lcores = lcores,
        .held_mbufs = static_cast<unsigned>(transmit_mbufs * lcores) + NeighbourListener::held_mbufs,
        .mbuf_bytes = mbuf_bytes});
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(fmt::format("{}; see `uroce doctor`", failure.what()));
  }
}

class PciPort final : public SharedPort {
 public:
  /// `kernel` is the kernel's interface on a port that it shares.
  PciPort(const mlx5::PciDevice& nic, std::optional<KernelInterface> kernel, const PortSettings& settings)
      : SharedPort(attach_nic(nic, settings.lcores, mbuf_bytes_for(kernel)), {.lcores = settings.lcores}),
        kernel_(std::move(kernel)) {
    if (kernel_)
      start_beside_kernel(*kernel_, settings);
    else
      start_alone();
    zero_copy_obstacle_ = find_zero_copy_obstacle(nic);
    if (zero_copy_obstacle_.empty())
      dma_table_.emplace(device(), kernel_ ? DmaTable::Mappings::own : DmaTable::Mappings::shared);
    if (const QueueSettings& queues = device().queues(); std::min(queues.receive, queues.transmit) < lcores())
      settings.on_note(fmt::format("{} gives {} lcores only {} to receive and {} to send, so they share queues",
                                   nic.address, lcores(), queues.receive, queues.transmit));

    monitor_ = std::make_unique<PortMonitor>(device(), kernel_ ? kernel_->name() : "");
    identify(device().mac(), device().mtu(), monitor_->up());
    if (!up()) settings.on_note(fmt::format("{} has no carrier; check its cable", nic.address));
    monitoring_ = settings.start_task({.run = [this] { monitor_->refresh(); }, .period = PortMonitor::period});
  }

  const std::string& zero_copy_obstacle() const { return zero_copy_obstacle_; }

 private:
  QueueSettings usual_queues() const {
    const Device::Abilities can = device().abilities();
    const auto wanted = static_cast<std::uint16_t>(lcores());
    const std::uint16_t receive = can.rss ? std::min(wanted, can.receive_queues) : 1;
    // DPDK 22.11 knows no ability above 200 Gb/s, but passes on the speed of a link that is up.
    const RingDemand demand{.bits_per_second = std::max(can.bits_per_second, device().link().bits_per_second),
                            .mtu = kernel_ ? kernel_->mtu() : max_link_mtu,
                            .queues = receive,
                            .mbuf_bytes = mbuf_bytes_for(kernel_),
                            .free_hugepage_bytes = free_hugepage_bytes()};
    return {.receive = receive,
            .transmit = std::min(wanted, can.transmit_queues),
            .rss = receive > 1,
            .chains = can.chains,
            // It frees an mbuf only to use its slot again, but its descriptors can tell that a frame has left.
            .report_each_frame = can.driver == "net_e1000_em",
            // mlx5 writes any other MTU to the kernel's interface.
            .mtu = kernel_ ? std::optional(kernel_->mtu()) : std::nullopt,
            .receive_ring = receive_ring_size(demand)};
  }

  void start_alone() {
    device().configure(usual_queues());
    device().start();
    // The engine drops the groups that it has not joined.
    rte_eth_allmulticast_enable(device().port());
    // Starting resets the link. This call waits some seconds for it to come back.
    rte_eth_link link{};
    std::ignore = rte_eth_link_get(device().port(), &link);
  }

  void start_beside_kernel(const KernelInterface& kernel, const PortSettings& settings) {
    if (settings.lossless)
      settings.on_note(fmt::format("PFC is left to the NIC; `mlnx_qos -i {}` shows and sets it", kernel.name()));
    mlx5::isolate_flows(device().port());
    // Before DPDK 24.11, starting a port applies these two modes, and on a virtual function "off" clears the kernel
    // interface's flags. An isolated port ignores "on".
    rte_eth_promiscuous_enable(device().port());
    rte_eth_allmulticast_enable(device().port());
    device().configure(usual_queues());
    device().start();
    sharing_.emplace(kernel, device(), settings);
  }

  std::string find_zero_copy_obstacle(const mlx5::PciDevice& nic) const {
    if (std::string obstacle = mlx5::zero_copy_obstacle(nic); !obstacle.empty()) return obstacle;
    if (rte_eal_iova_mode() != RTE_IOVA_VA) return "DPDK uses physical addresses, because of another port or of --eal";
    if (device().queues().transmit < lcores()) return "the NIC has fewer transmit queues than the port has lcores";
    if (!device().queues().chains) return "the NIC's driver cannot send a frame in pieces";
    return "";
  }

  Status check(Time /*now*/) override { return {.up = monitor_->up()}; }
  void accept_multicast(const MacAddress& group) override {
    if (kernel_) kernel_->join(group);
  }
  double bits_per_second() const override { return monitor_->bits_per_second(); }
  std::uint64_t rx_missed() const override { return monitor_->rx_missed(); }
  bool pauses_by_itself() const override { return kernel_.has_value(); }
  void add_pause_counts(LinkLosses& losses) const override { monitor_->add_pause_counts(losses); }
  DmaTable* dma_table() override { return dma_table_ ? &*dma_table_ : nullptr; }
  CrossThreadRing<rte_mbuf*>* copies_from_kernel() override { return sharing_ ? sharing_->copies() : nullptr; }

  std::optional<KernelInterface> kernel_;
  std::string zero_copy_obstacle_;
  /// Destroying this may stop the device, which must not happen before the flow rules are removed.
  std::optional<DmaTable> dma_table_;
  std::optional<KernelSharing> sharing_;
  std::unique_ptr<PortMonitor> monitor_;
  /// Last, so that it ends before the monitor.
  std::shared_ptr<void> monitoring_;
};

}  // namespace

PortLinks open_pci(const std::string& address, const PortSettings& settings) {
  const auto nic = mlx5::PciDevice::describe(address);
  std::optional<KernelInterface> kernel;
  if (mlx5::is_mlx5(nic)) kernel.emplace(nic.interface_name);
  return SharedPort::make_links(std::make_shared<PciPort>(nic, std::move(kernel), settings));
}

std::string zero_copy_obstacle(const Link& link) {
  const auto* const on_port = dynamic_cast<const PortLink*>(&link);
  const auto* const nic = on_port != nullptr ? dynamic_cast<const PciPort*>(&on_port->shared_port()) : nullptr;
  return nic != nullptr ? nic->zero_copy_obstacle() : "only a pci link can do it";
}

}  // namespace uroce::dpdk
