#include <fmt/format.h>
#include <rte_ethdev.h>

#include <algorithm>

#include <uroce/base/driver_counters.hpp>
#include <uroce/mlx5/policy.hpp>
#include <uroce/mlx5/port_flows.hpp>

#include "dma_table.hpp"
#include "kernel_interface.hpp"
#include "port.hpp"
#include "shared_port.hpp"

namespace uroce::dpdk {
namespace {

/// Many NICs round a receive buffer down to a power of two, and would split a full frame over two shorter ones.
constexpr std::uint32_t rounded_buffer_bytes = std::bit_ceil(buffer_bytes);

std::unique_ptr<Device> attach_nic(const mlx5::PciDevice& nic, std::size_t lcores) {
  const bool connectx = mlx5::is_mlx5(nic);
  try {
    return std::make_unique<Device>(
        DeviceSettings{.arguments = connectx ? nic.address + ',' + mlx5::device_arguments(lcores) : nic.address,
                       .lcores = lcores,
                       .held_mbufs = static_cast<unsigned>(2 * ring_descriptors * lcores),
                       .mbuf_bytes = connectx ? buffer_bytes : rounded_buffer_bytes});
  } catch (const std::runtime_error& failure) {
    throw std::runtime_error(fmt::format("{}; see `uroce doctor`", failure.what()));
  }
}

class PciPort final : public SharedPort {
 public:
  PciPort(const mlx5::PciDevice& nic, const PortSettings& settings, std::size_t lcores)
      : SharedPort(attach_nic(nic, lcores), {.lcores = lcores}) {
    if (mlx5::is_mlx5(nic))
      start_beside_kernel(nic, settings);
    else
      start_alone();
    if (device().queues().transmit == lcores && DmaTable::suits(device())) dma_table_.emplace(device());
    if (const QueueSettings& queues = device().queues(); std::min(queues.receive, queues.transmit) < lcores)
      settings.on_note(fmt::format("{} gives {} lcores only {} to receive and {} to send, so they share queues",
                                   nic.address, lcores, queues.receive, queues.transmit));
    identify(device().mac(), device().mtu(), device().link_up());
    if (!device().link_up()) settings.on_note(fmt::format("{} has no carrier; check its cable", nic.address));
  }

 private:
  QueueSettings usual_queues() const {
    const Device::Abilities can = device().abilities();
    const auto wanted = static_cast<std::uint16_t>(lcores());
    const std::uint16_t receive = can.rss ? std::min(wanted, can.receive_queues) : 1;
    return {.receive = receive,
            .transmit = std::min(wanted, can.transmit_queues),
            .rss = receive > 1,
            .chains = can.chains,
            // It cannot restart a queue, so only its descriptors tell when it is done with registered memory.
            .report_each_frame = can.driver == "net_e1000_em"};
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

  void start_beside_kernel(const mlx5::PciDevice& nic, const PortSettings& settings) {
    kernel_.emplace(nic.interface_name);
    if (settings.lossless) {
      pausing_interface_ = nic.interface_name;
      settings.on_note(fmt::format("PFC is left to the NIC; `mlnx_qos -i {}` shows and sets it", nic.interface_name));
    }
    mlx5::isolate_flows(device().port());
    QueueSettings queues = usual_queues();
    queues.mtu = std::min(kernel_->mtu(), max_link_mtu);
    device().configure(queues);
    device().start();
    flows_.emplace(device().port(),
                   mlx5::FlowSettings{.queues = queues.receive, .own_addresses = settings.own_addresses});
    if (!flows_->fallback_cause().empty())
      settings.on_note(fmt::format("frames reach their lcores by RSS and hand-off: {}", flows_->fallback_cause()));
  }

  Status check(Time /*now*/) override { return {.up = device().link_up()}; }
  void accept_multicast(const MacAddress& group) override {
    if (kernel_) kernel_->join(group);
  }
  double bits_per_second() const override {
    rte_eth_link link{};
    const bool known =
        rte_eth_link_get_nowait(device().port(), &link) == 0 && link.link_speed != RTE_ETH_SPEED_NUM_UNKNOWN;
    return known ? link.link_speed * 1e6 : 0;
  }
  bool pauses_by_itself() const override { return kernel_.has_value(); }
  /// Asking takes a firmware command, so it is only done for a user who has asked for PFC.
  void add_pause_counts(LinkLosses& losses) const override {
    if (pausing_interface_.empty()) return;
    const auto counters = read_driver_counters(pausing_interface_);
    if (counters.contains("rx_pause_ctrl_phy")) losses.nic_rx_pause_frames = counters.at("rx_pause_ctrl_phy");
    if (counters.contains("tx_pause_ctrl_phy")) losses.nic_tx_pause_frames = counters.at("tx_pause_ctrl_phy");
  }
  DmaTable* dma_table() override { return dma_table_ ? &*dma_table_ : nullptr; }

  std::optional<KernelInterface> kernel_;
  std::string pausing_interface_;
  /// Destroying this may stop the device, which must not happen before the flow rules are removed.
  std::optional<DmaTable> dma_table_;
  std::optional<mlx5::PortFlows> flows_;
};

}  // namespace

PortLinks open_pci(const std::string& address, const PortSettings& settings) {
  return SharedPort::make_links(
      std::make_shared<PciPort>(mlx5::PciDevice::describe(address), settings, settings.lcores));
}

}  // namespace uroce::dpdk
