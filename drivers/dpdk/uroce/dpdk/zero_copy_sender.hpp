#pragma once

#include <deque>
#include <functional>
#include <map>
#include <memory>
#include <vector>

#include <uroce/base/time.hpp>

#include "dma_table.hpp"

struct rte_mbuf;
struct rte_mbuf_ext_shared_info;  // NOLINT(readability-identifier-naming)

namespace uroce::dpdk {

/// From this size on, chaining a payload costs the lcore less than copying it. perf/zero_copy.cpp measures both.
inline constexpr std::uint32_t min_zero_copy_bytes = 2048;

/// Zero-copy sending on one transmit queue: it chains registered memory into frames, and keeps that memory mapped until
/// the NIC has read it. It never stops the queue or drops a frame.
class ZeroCopySender : Pinned {
 public:
  /// Gives the frames that are waiting for room in the queue.
  using Backlog = std::function<std::span<rte_mbuf* const>()>;

  ZeroCopySender(Device& device, std::uint16_t queue, DmaTable& table, Backlog backlog);

  /// See `Link::map_for_dma`. Releasing the last result for a mapping may wait a quarter of a millisecond for the NIC.
  std::shared_ptr<void> map(Bytes memory);
  /// Makes each payload's frame a chain of header, payload and ICRC.
  void chain(std::span<rte_mbuf* const> frames, std::span<const ZeroCopyPayload> pieces);
  /// When to call `finish_unmapping`.
  Time deadline() const { return deadline_; }
  /// Unmaps what the NIC had yet to read when it was deregistered.
  void finish_unmapping(Time now);

 private:
  struct Lease;
  struct DropReference {
    void operator()(rte_mbuf_ext_shared_info* count) const;
  };
  /// Counts the mbufs that point into registered memory, and itself. A driver may hold those for longer than this.
  using PayloadCount = std::unique_ptr<rte_mbuf_ext_shared_info, DropReference>;
  /// The payloads that were sent before a deregistration, and the mappings that wait for them.
  struct Generation {
    PayloadCount payloads;
    std::vector<Bytes> mappings{};
  };

  static PayloadCount new_count();
  std::shared_ptr<Lease> lease_for(Bytes memory);
  void retire(Bytes mapping);
  /// True once no mapping waits.
  bool unmap_what_was_read();
  void send_fillers();
  void wait_for_nic();

  Device& device_;
  std::uint16_t queue_;
  DmaTable& table_;
  Backlog backlog_;
  MacAddress mac_;
  /// Otherwise the driver frees mbufs only to make room for others.
  bool frees_when_asked_;
  PayloadCount payloads_ = new_count();
  /// Oldest first.
  std::deque<Generation> unread_;
  Time deadline_ = never;
  Duration retry_interval_{};
  /// By where their mappings end.
  std::map<const std::uint8_t*, std::weak_ptr<Lease>> leases_;
};

}  // namespace uroce::dpdk
