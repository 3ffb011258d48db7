#include "kernel_sharing.hpp"

#include <fmt/format.h>

namespace uroce::dpdk {
namespace {

/// The VLAN of uroce's addresses, if the kernel is not on it. Otherwise 0.
std::uint16_t own_vlan(const PortSettings& settings) { return settings.kernel_is_on_vlan ? 0 : settings.vlan; }

}  // namespace

KernelSharing::KernelSharing(const KernelInterface& kernel, const Device& device, const PortSettings& settings)
    : flows_(device.port(), {.queues = device.queues().receive,
                             .own_addresses = settings.own_addresses,
                             .own_vlan = own_vlan(settings)}) {
  if (!flows_.fallback_cause().empty())
    settings.on_note(fmt::format("{}{}", mlx5::steering_fallback_note, flows_.fallback_cause()));
  if (settings.own_addresses.empty() || own_vlan(settings) != 0) return;
  listener_ = std::make_unique<NeighbourListener>(kernel, settings.vlan, device);
  task_ = settings.start_task({.run = [this] { listener_->read(); }, .descriptor = listener_->descriptor()});
}

}  // namespace uroce::dpdk
