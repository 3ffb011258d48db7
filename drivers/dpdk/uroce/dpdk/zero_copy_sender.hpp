#pragma once

#include <functional>
#include <map>
#include <memory>

#include "dma_table.hpp"

struct rte_mbuf;
struct rte_mbuf_ext_shared_info;  // NOLINT(readability-identifier-naming)

namespace uroce::dpdk {

/// From this size on, chaining a payload costs the lcore less than copying it. perf/zero_copy.cpp measures both.
inline constexpr std::uint32_t min_zero_copy_bytes = 2048;

/// Zero-copy sending on one transmit queue: it chains registered memory into frames, and waits until the NIC has read
/// it before it is unmapped.
class ZeroCopySender : Pinned {
 public:
  /// After `clear_backlog`, each frame that was sent is in the queue or is gone.
  ZeroCopySender(Device& device, std::uint16_t queue, DmaTable& table, std::function<void()> clear_backlog);

  /// See `Link::map_for_dma`. Releasing the last result for a mapping may wait a few milliseconds for the NIC.
  std::shared_ptr<void> map(Bytes memory);
  /// Makes each payload's frame a chain of header, payload and ICRC.
  void chain(std::span<rte_mbuf* const> frames, std::span<const ZeroCopyPayload> pieces);

 private:
  struct Lease;

  bool has_payloads_in_use() const;
  bool wait_until_sent(std::chrono::milliseconds timeout) const;
  /// False if the NIC may still read the registered memory.
  bool reclaim();

  Device& device_;
  std::uint16_t queue_;
  DmaTable& table_;
  std::function<void()> clear_backlog_;
  /// Counts the mbufs that point into registered memory, and one more, so that DPDK never tries to free that memory.
  rte_mbuf_ext_shared_info* references_ = nullptr;
  /// By where their mappings end.
  std::map<const std::uint8_t*, std::weak_ptr<Lease>> leases_;
};

}  // namespace uroce::dpdk
