#include "port.hpp"

#include "iface_link.hpp"
#include "interrupt_gate.hpp"
#include "memif_link.hpp"
#include "port_link.hpp"

namespace uroce::dpdk {
namespace {

/// Any other DPDK device, taken as it is.
class VdevLink final : public PortLink {
 public:
  VdevLink(const std::string& arguments, bool gated)
      : PortLink(std::make_unique<Device>(arguments, 2 * ring_descriptors), largest_ring), gated_(gated) {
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

std::unique_ptr<Link> open_port(Runtime& /*runtime*/, const PortSettings& settings) {
  const LinkSpec& link = settings.link;
  link.validate();
  if (link.kind == LinkSpec::Kind::memif) return open_memif(link.name, settings.mac);
  if (link.kind == LinkSpec::Kind::iface) return open_iface(link.name);
  const bool gated = link.name.starts_with("net_memif");
  if (gated) interrupt_gate::close();
  return std::make_unique<VdevLink>(link.name, gated);
}

}  // namespace uroce::dpdk
