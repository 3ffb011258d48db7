#pragma once

#include <uroce/base/ring.hpp>

#include "device.hpp"
#include "kernel_interface.hpp"

struct rte_mbuf;

namespace uroce::dpdk {

/// Copies the ARP and neighbour discovery that the kernel receives on a NIC that it shares with uroce. Both have the
/// same MAC address, and each answers for its own IP addresses.
class NeighbourListener : Pinned {
 public:
  static constexpr unsigned held_mbufs = 64;

  /// It copies only the frames of one VLAN, or the untagged ones if that is 0.
  NeighbourListener(const KernelInterface& interface, std::uint16_t vlan, const Device& device);

  /// Readable when `read` has something to do.
  int descriptor() const { return socket_.get(); }
  /// For the control thread. What does not fit in `frames` is dropped, and its sender will ask again.
  void read();
  /// For one lcore. The mbufs are the device's.
  CrossThreadRing<rte_mbuf*>& frames() { return frames_; }

 private:
  CrossThreadRing<rte_mbuf*> frames_{held_mbufs};
  FileDescriptor socket_;
  std::uint16_t vlan_;
  rte_mempool* pool_;
};

}  // namespace uroce::dpdk
