#include "zero_copy_sender.hpp"

#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <sched.h>

#include <stdexcept>

namespace uroce::dpdk {
namespace {

/// A full ring leaves in this time at 10 Gb/s.
constexpr std::chrono::milliseconds time_to_drain{2};
constexpr std::chrono::milliseconds stuck_after{500};

/// Copies the payload into its frame, for when there are no mbufs to chain it with.
void copy_in(rte_mbuf& frame, const ZeroCopyPayload& piece) {
  std::uint8_t* const gap = rte_pktmbuf_mtod_offset(&frame, std::uint8_t*, piece.header_bytes);
  std::memmove(gap + piece.payload.size(), gap, frame.pkt_len - piece.header_bytes - piece.payload.size());
  std::memcpy(gap, piece.payload.data(), piece.payload.size());
}

}  // namespace

/// This queue's use of one mapping, shared by the regions in it.
struct ZeroCopySender::Lease : Pinned {
  Lease(ZeroCopySender& by, Bytes of) : sender(by), mapping(of) {}
  ~Lease() {
    sender.leases_.erase(mapping.data() + mapping.size());
    sender.table_.release(mapping, !sender.reclaim());
  }

  ZeroCopySender& sender;
  Bytes mapping;
};

ZeroCopySender::ZeroCopySender(Device& device, std::uint16_t queue, DmaTable& table,
                               std::function<void()> clear_backlog)
    : device_(device), queue_(queue), table_(table), clear_backlog_(std::move(clear_backlog)) {
  // The count lives in an mbuf, because the driver frees its last frames only when the device closes.
  rte_mbuf* const home = rte_pktmbuf_alloc(device.pool());
  if (home == nullptr) throw std::runtime_error("the port has no free buffer");
  std::uint16_t room = home->buf_len;
  references_ = rte_pktmbuf_ext_shinfo_init_helper(home->buf_addr, &room, [](void*, void*) {}, nullptr);
}

std::shared_ptr<void> ZeroCopySender::map(Bytes memory) {
  if (memory.size() < min_zero_copy_bytes) return nullptr;
  if (const auto next = leases_.upper_bound(memory.data()); next != leases_.end())
    if (std::shared_ptr<Lease> lease = next->second.lock(); lies_within(memory, lease->mapping)) return lease;
  const std::optional<Bytes> mapping = table_.acquire(memory);
  if (!mapping) return nullptr;
  auto lease = std::make_shared<Lease>(*this, *mapping);
  leases_[mapping->data() + mapping->size()] = lease;
  return lease;
}

void ZeroCopySender::chain(std::span<rte_mbuf* const> frames, std::span<const ZeroCopyPayload> pieces) {
  std::array<rte_mbuf*, 2 * ZeroCopyList{}.list.size()> spare;
  if (rte_pktmbuf_alloc_bulk(device_.pool(), spare.data(), 2 * pieces.size()) != 0) {
    for (const ZeroCopyPayload& piece : pieces) copy_in(*frames[piece.frame], piece);
    return;
  }
  rte_mbuf_ext_refcnt_update(references_, static_cast<std::int16_t>(pieces.size()));
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const ZeroCopyPayload& piece = pieces[i];
    rte_mbuf* const header = frames[piece.frame];
    rte_mbuf* const payload = spare[2 * i];
    rte_mbuf* const trailer = spare[2 * i + 1];
    auto* const start = const_cast<std::uint8_t*>(piece.payload.data());
    rte_pktmbuf_attach_extbuf(payload, start, reinterpret_cast<std::uintptr_t>(start), piece.payload.size(),
                              references_);
    // A pad of up to three bytes, and the ICRC.
    store(rte_pktmbuf_mtod(trailer, std::uint8_t*),
          load<std::uint64_t>(rte_pktmbuf_mtod_offset(header, std::uint8_t*, piece.header_bytes)));

    header->data_len = piece.header_bytes;
    payload->data_len = piece.payload.size();
    trailer->data_len = header->pkt_len - header->data_len - payload->data_len;
    header->next = payload;
    payload->next = trailer;
    header->nb_segs = 3;
  }
}

/// An idle queue keeps its last mbufs, so true does not mean that the NIC still needs them.
bool ZeroCopySender::has_payloads_in_use() const { return rte_mbuf_ext_refcnt_read(references_) > 1; }

bool ZeroCopySender::wait_until_sent(std::chrono::milliseconds timeout) const {
  const auto give_up = std::chrono::steady_clock::now() + timeout;
  for (bool last_try = false; !last_try; sched_yield()) {
    last_try = std::chrono::steady_clock::now() >= give_up;
    // The ring's last offset is its newest frame. mlx5 counts otherwise, but asking makes it free what has been sent.
    const int newest = rte_eth_tx_descriptor_status(device_.port(), queue_, device_.transmit_descriptors() - 1);
    if (!has_payloads_in_use() || (device_.queues().report_each_frame && newest == RTE_ETH_TX_DESC_DONE)) return true;
  }
  return false;
}

bool ZeroCopySender::reclaim() {
  if (!has_payloads_in_use()) return true;
  clear_backlog_();
  if (device_.queues().report_each_frame) return wait_until_sent(stuck_after);
  if (wait_until_sent(time_to_drain)) return true;
  if (rte_eth_dev_tx_queue_stop(device_.port(), queue_) != 0) return false;
  rte_eth_dev_tx_queue_start(device_.port(), queue_);
  return true;
}

}  // namespace uroce::dpdk
