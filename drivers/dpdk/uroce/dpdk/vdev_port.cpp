#include "interrupt_gate.hpp"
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

}  // namespace

PortLinks open_vdev(const std::string& arguments, const PortSettings& settings) {
  const bool gated = arguments.starts_with("net_memif");
  if (gated) interrupt_gate::close();
  return SharedPort::make_links(std::make_shared<VdevPort>(arguments, settings.lcores, gated));
}

}  // namespace uroce::dpdk
