#include "port.hpp"

#include "iface_port.hpp"
#include "interrupt_gate.hpp"
#include "memif_port.hpp"
#include "pci_port.hpp"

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

std::shared_ptr<SharedPort> open_shared_port(const PortSettings& settings, std::size_t lcores) {
  const LinkSpec& link = settings.link;
  if (link.kind == LinkSpec::Kind::memif) return open_memif(link.name, settings.mac, lcores);
  if (link.kind == LinkSpec::Kind::iface) return open_iface(link.name, lcores);
  if (link.kind == LinkSpec::Kind::pci) return open_pci(settings, lcores);
  const bool gated = link.name.starts_with("net_memif");
  if (gated) interrupt_gate::close();
  return std::make_shared<VdevPort>(link.name, lcores, gated);
}

}  // namespace

PortSurvey survey_port(const LinkSpec& link, std::size_t lcores) {
  link.validate();
  if (link.kind == LinkSpec::Kind::pci) return survey_pci(link.name, lcores);
  if (link.kind == LinkSpec::Kind::shm && lcores > 1)
    throw std::invalid_argument("a shm link has one lcore at each end; give one CPU for each, or use --link memif");
  return {.kernel_interface = link.kind == LinkSpec::Kind::iface ? link.name : ""};
}

std::vector<std::unique_ptr<Link>> open_port(Runtime& runtime, const PortSettings& settings) {
  settings.link.validate();
  return SharedPort::make_links(open_shared_port(settings, runtime.lcore_count()));
}

}  // namespace uroce::dpdk
