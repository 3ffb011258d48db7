#include "ring_size.hpp"

#include <algorithm>
#include <bit>

#include <uroce/wire/path.hpp>

#include "device.hpp"

namespace uroce::dpdk {

std::uint16_t receive_ring_size(const RingDemand& demand) {
  // Long enough for an interrupt, or for several CNPs to slow the senders. A larger ring only pushes frames out of the
  // cache before they are read.
  constexpr double seconds_to_cover = 500e-6;
  constexpr std::uint64_t largest_ring = 16384;
  // The rest is for the other ports and for registered memory.
  constexpr std::uint64_t share_of_hugepages = 4;

  // One QP can fill the link, and all its frames go to one queue.
  const std::uint32_t frame_bytes = std::max<std::uint32_t>(wire::largest_path_mtu(demand.mtu), 256);
  const auto wanted = static_cast<std::uint64_t>(demand.bits_per_second / 8 * seconds_to_cover / frame_bytes);
  const std::uint64_t affordable =
      demand.free_hugepage_bytes / share_of_hugepages / (demand.queues * demand.mbuf_bytes);
  return std::clamp<std::uint64_t>(std::min(std::bit_ceil(wanted), std::bit_floor(affordable)), ring_descriptors,
                                   largest_ring);
}

}  // namespace uroce::dpdk
