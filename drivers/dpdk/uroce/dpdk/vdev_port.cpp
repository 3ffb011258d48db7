#include "interrupt_gate.hpp"
#include "kernel_sharing.hpp"
#include "port.hpp"
#include "shared_port.hpp"

namespace uroce::dpdk {
namespace {

/// Any other DPDK device, taken as it is, with one queue each way.
class VdevPort final : public SharedPort {
 public:
  VdevPort(const std::string& arguments, std::size_t lcores, bool gated)
      : SharedPort(std::make_unique<Device>(DeviceSettings{arguments, lcores, 2 * ring_descriptors}),
                   {.lcores = lcores, .ring_frames = largest_ring, .checks_alone = gated}),
        gated_(gated) {
    device().configure({});
    device().start();
    identify(device().mac(), device().mtu(), device().link_up());
  }

 private:
  /// memif's limit.
  static constexpr std::size_t largest_ring = 1 << 14;

  Status check(Time /*now*/) override {
    if (gated_) interrupt_gate::open_for(interrupt_gate::shortest_turn);
    return {.up = device().link_up()};
  }

  bool gated_;
};

/// A tap, with a queue pair for each lcore. With `remote=INTERFACE` it shares that interface with the kernel as a
/// ConnectX does, and the driver turns the flow rules into the kernel's traffic filters.
class TapPort final : public SharedPort {
 public:
  TapPort(const std::string& arguments, const PortSettings& settings)
      : SharedPort(std::make_unique<Device>(DeviceSettings{arguments, settings.lcores, NeighbourListener::held_mbufs}),
                   {.lcores = settings.lcores}),
        remote_(remote_interface(arguments)) {
    const auto queues = static_cast<std::uint16_t>(lcores());
    device().configure({.receive = queues, .transmit = queues, .receive_ring = ring_descriptors});
    // Until it has queues, the driver would keep the filters with which it takes all of the interface's frames.
    if (remote_) mlx5::isolate_flows(device().port());
    device().start();
    if (remote_) sharing_.emplace(*remote_, device(), settings);
    identify(device().mac(), device().mtu(), device().link_up());
  }

 private:
  static std::optional<KernelInterface> remote_interface(const std::string& arguments) {
    constexpr std::string_view key = ",remote=";
    const std::size_t found = arguments.find(key);
    if (found == std::string::npos) return std::nullopt;
    const std::string rest = arguments.substr(found + key.size());
    return KernelInterface(rest.substr(0, rest.find(',')));
  }

  Status check(Time /*now*/) override { return {.up = device().link_up()}; }
  void accept_multicast(const MacAddress& group) override {
    if (remote_) remote_->join(group);
  }
  CrossThreadRing<rte_mbuf*>* copies_from_kernel() override { return sharing_ ? sharing_->copies() : nullptr; }

  std::optional<KernelInterface> remote_;
  std::optional<KernelSharing> sharing_;
};

}  // namespace

PortLinks open_vdev(const std::string& arguments, const PortSettings& settings) {
  if (arguments.starts_with("net_tap")) return SharedPort::make_links(std::make_shared<TapPort>(arguments, settings));
  const bool gated = arguments.starts_with("net_memif");
  if (gated) interrupt_gate::close();
  return SharedPort::make_links(std::make_shared<VdevPort>(arguments, settings.lcores, gated));
}

}  // namespace uroce::dpdk
