#include "zero_copy_sender.hpp"

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <utility>

namespace uroce::dpdk {
namespace {

/// A full ring leaves in half this time at 100 Gb/s. The lcore's other QPs wait meanwhile, so it must stay short.
constexpr std::chrono::microseconds longest_wait{250};
constexpr Duration first_retry = std::chrono::milliseconds(1);
constexpr Duration longest_retry = std::chrono::seconds(1);

/// mlx5 asks the NIC for a completion only once this many mbufs have joined the queue since the last.
constexpr std::size_t filler_burst = 32;
/// mlx5 would copy a short frame into its descriptor, and not count its mbuf.
constexpr std::uint16_t filler_bytes = 512;
/// IEEE 802's first type for local use.
constexpr std::uint16_t filler_ether_type = 0x88B5;

/// Copies the payload into its frame, for when there are no mbufs to chain it with.
void copy_in(rte_mbuf& frame, const ZeroCopyPayload& piece) {
  std::uint8_t* const gap = rte_pktmbuf_mtod_offset(&frame, std::uint8_t*, piece.header_bytes);
  std::memmove(gap + piece.payload.size(), gap, frame.pkt_len - piece.header_bytes - piece.payload.size());
  std::memcpy(gap, piece.payload.data(), piece.payload.size());
}

/// Undoes `chain`, so that the frame needs no registered memory.
void unchain(rte_mbuf& frame) {
  rte_mbuf* const payload = std::exchange(frame.next, nullptr);
  if (payload == nullptr) return;
  copy_in(frame, {.payload = {rte_pktmbuf_mtod(payload, const std::uint8_t*), payload->data_len},
                  .header_bytes = frame.data_len});
  frame.data_len = frame.pkt_len;
  frame.nb_segs = 1;
  rte_pktmbuf_free(payload);
}

/// A frame to the port's own address, which a switch or the peer's NIC discards.
void make_filler(rte_mbuf& frame, const MacAddress& mac) {
  auto* const bytes = rte_pktmbuf_mtod(&frame, std::uint8_t*);
  std::memset(bytes, 0, filler_bytes);
  store(bytes + offsetof(rte_ether_hdr, dst_addr), mac);
  store(bytes + offsetof(rte_ether_hdr, src_addr), mac);
  store_be16(bytes + offsetof(rte_ether_hdr, ether_type), filler_ether_type);
  frame.pkt_len = frame.data_len = filler_bytes;
}

bool is_in_use(const rte_mbuf_ext_shared_info& count) { return rte_mbuf_ext_refcnt_read(&count) > 1; }

}  // namespace

/// This queue's use of one mapping, shared by the regions in it.
struct ZeroCopySender::Lease : Pinned {
  Lease(ZeroCopySender& by, Bytes of) : sender(by), mapping(of) {}
  ~Lease() { sender.retire(mapping); }

  ZeroCopySender& sender;
  Bytes mapping;
};

ZeroCopySender::ZeroCopySender(Device& device, std::uint16_t queue, DmaTable& table, Backlog backlog)
    : device_(device),
      queue_(queue),
      table_(table),
      backlog_(std::move(backlog)),
      mac_(device.mac()),
      frees_when_asked_(rte_eth_tx_descriptor_status(device.port(), queue, 0) != -ENOTSUP ||
                        rte_eth_tx_done_cleanup(device.port(), queue, 0) != -ENOTSUP) {}

ZeroCopySender::PayloadCount ZeroCopySender::new_count() {
  PayloadCount count(new rte_mbuf_ext_shared_info{});
  count->free_cb = [](void* /*payload*/, void* self) { delete static_cast<rte_mbuf_ext_shared_info*>(self); };
  count->fcb_opaque = count.get();
  rte_mbuf_ext_refcnt_set(count.get(), 1);
  return count;
}

void ZeroCopySender::DropReference::operator()(rte_mbuf_ext_shared_info* count) const {
  if (rte_mbuf_ext_refcnt_update(count, -1) == 0) delete count;
}

std::shared_ptr<void> ZeroCopySender::map(Bytes memory) {
  std::shared_ptr<Lease> lease = memory.size() < min_zero_copy_bytes ? nullptr : lease_for(memory);
  if (!lease) return nullptr;
  // A driver may read a payload with the CPU when it takes the frame, and by then the region may be gone.
  return {lease.get(), [this, lease](void*) mutable {
            for (rte_mbuf* const frame : backlog_()) unchain(*frame);
            lease.reset();
          }};
}

std::shared_ptr<ZeroCopySender::Lease> ZeroCopySender::lease_for(Bytes memory) {
  if (const auto next = leases_.upper_bound(memory.data()); next != leases_.end())
    if (std::shared_ptr<Lease> lease = next->second.lock(); lies_within(memory, lease->mapping)) return lease;
  // New memory often has the address of what was just freed, and cannot be mapped while that still is.
  unmap_what_was_read();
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
  rte_mbuf_ext_refcnt_update(payloads_.get(), static_cast<std::int16_t>(pieces.size()));
  for (std::size_t i = 0; i < pieces.size(); ++i) {
    const ZeroCopyPayload& piece = pieces[i];
    rte_mbuf* const header = frames[piece.frame];
    rte_mbuf* const payload = spare[2 * i];
    rte_mbuf* const trailer = spare[2 * i + 1];
    auto* const start = const_cast<std::uint8_t*>(piece.payload.data());
    rte_pktmbuf_attach_extbuf(payload, start, reinterpret_cast<std::uintptr_t>(start), piece.payload.size(),
                              payloads_.get());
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

void ZeroCopySender::retire(Bytes mapping) {
  leases_.erase(mapping.data() + mapping.size());
  table_.retire(mapping);
  // Later payloads are counted apart, so that other regions' traffic cannot keep this mapping waiting.
  const bool has_new_payloads = is_in_use(*payloads_);
  if (has_new_payloads) unread_.push_back({std::exchange(payloads_, new_count())});
  if (unread_.empty()) {
    table_.release(mapping);
    return;
  }
  unread_.back().mappings.push_back(mapping);
  if (has_new_payloads) wait_for_nic();
}

void ZeroCopySender::wait_for_nic() {
  if (unmap_what_was_read()) return;
  send_fillers();
  const auto give_up = std::chrono::steady_clock::now() + longest_wait;
  for (bool last_try = false; !last_try;) {
    last_try = !frees_when_asked_ || std::chrono::steady_clock::now() >= give_up;
    if (unmap_what_was_read()) return;
  }
  deadline_ = Time{};
  retry_interval_ = {};
}

void ZeroCopySender::finish_unmapping(Time now) {
  if (unmap_what_was_read()) return;
  // The first call only learns the time. The NIC may be paused, so the later ones are ever further apart.
  if (retry_interval_ != Duration{}) send_fillers();
  retry_interval_ = std::clamp(2 * retry_interval_, first_retry, longest_retry);
  deadline_ = now + retry_interval_;
}

bool ZeroCopySender::unmap_what_was_read() {
  if (unread_.empty()) return true;
  rte_eth_tx_done_cleanup(device_.port(), queue_, 0);
  // The ring's last offset is its newest frame. mlx5 counts otherwise, but each call makes it take two completions.
  const std::uint16_t descriptors = device_.transmit_descriptors();
  int newest = RTE_ETH_TX_DESC_FULL;
  for (std::size_t covered = 0; covered < descriptors; covered += 2 * filler_burst)
    newest = rte_eth_tx_descriptor_status(device_.port(), queue_, descriptors - 1);
  const bool has_sent_all = device_.queues().report_each_frame && newest == RTE_ETH_TX_DESC_DONE;

  for (; !unread_.empty(); unread_.pop_front()) {
    if (!has_sent_all && is_in_use(*unread_.front().payloads)) return false;
    for (const Bytes mapping : unread_.front().mappings) table_.release(mapping);
  }
  deadline_ = never;
  return true;
}

/// An idle queue keeps its last mbufs, though the NIC has long sent them. Only more frames make the driver free them.
void ZeroCopySender::send_fillers() {
  const std::size_t most = frees_when_asked_ ? filler_burst : device_.transmit_descriptors();
  for (std::size_t sent = 0; sent < most && is_in_use(*unread_.back().payloads); sent += filler_burst) {
    std::array<rte_mbuf*, filler_burst> fillers;
    if (rte_pktmbuf_alloc_bulk(device_.pool(), fillers.data(), fillers.size()) != 0) return;
    for (rte_mbuf* const filler : fillers) make_filler(*filler, mac_);
    const std::size_t taken = rte_eth_tx_burst(device_.port(), queue_, fillers.data(), fillers.size());
    rte_pktmbuf_free_bulk(fillers.data() + taken, fillers.size() - taken);
    if (taken != fillers.size()) return;
  }
}

}  // namespace uroce::dpdk
