#pragma once

#include <uroce/mlx5/port_flows.hpp>

#include "neighbour_listener.hpp"
#include "port.hpp"

namespace uroce::dpdk {

/// How uroce gets its frames from an isolated port whose other frames go to the kernel: by flow rules, and as copies of
/// the kernel's neighbour discovery. The device must run for as long as this lasts.
class KernelSharing : Pinned {
 public:
  KernelSharing(const KernelInterface& kernel, const Device& device, const PortSettings& settings);

  /// See `SharedPort::copies_from_kernel`.
  CrossThreadRing<rte_mbuf*>* copies() { return listener_ ? &listener_->frames() : nullptr; }

 private:
  mlx5::PortFlows flows_;
  std::unique_ptr<NeighbourListener> listener_;
  /// Last, so that it ends before the listener.
  std::shared_ptr<void> task_;
};

}  // namespace uroce::dpdk
