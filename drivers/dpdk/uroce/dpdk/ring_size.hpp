#pragma once

#include <cstdint>

namespace uroce::dpdk {

struct RingDemand {
  /// 0 if it is not known.
  double bits_per_second = 0;
  std::uint32_t mtu = 0;
  std::size_t queues = 1;
  std::uint32_t mbuf_bytes = 0;
  std::uint64_t free_hugepage_bytes = 0;
};

/// How many frames each receive ring of a NIC should hold. It is a power of two.
std::uint16_t receive_ring_size(const RingDemand& demand);

}  // namespace uroce::dpdk
