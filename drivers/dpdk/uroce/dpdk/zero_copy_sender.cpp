#include "lender.hpp"

#include <rte_ethdev.h>
#include <rte_mbuf.h>
#include <sched.h>

#include <stdexcept>

namespace uroce::dpdk {
namespace {

/// A full ring leaves in this time at 10 Gb/s.
constexpr std::chrono::milliseconds time_to_drain{2};
constexpr std::chrono::milliseconds stuck_after{500};

/// Makes the frame whole after all.
void copy_in(rte_mbuf& frame, const Loan& loan) {
  std::uint8_t* const gap = rte_pktmbuf_mtod_offset(&frame, std::uint8_t*, loan.header_bytes);
  std::memmove(gap + loan.payload.size(), gap, frame.pkt_len - loan.header_bytes - loan.payload.size());
  std::memcpy(gap, loan.payload.data(), loan.payload.size());
}

}  // namespace

/// This queue's use of one mapping, shared by the regions in it.
struct Lender::Lease : Pinned {
  Lease(Lender& by, Bytes of) : lender(by), mapping(of) {}
  ~Lease() {
    lender.leases_.erase(mapping.data() + mapping.size());
    lender.table_.release(mapping, !lender.reclaim());
  }

  Lender& lender;
  Bytes mapping;
};

Lender::Lender(Device& device, std::uint16_t queue, DmaTable& table, std::function<void()> clear_backlog)
    : device_(device), queue_(queue), table_(table), clear_backlog_(std::move(clear_backlog)) {
  // The count lives in an mbuf, because the driver frees its last frames only when the device closes.
  rte_mbuf* const home = rte_pktmbuf_alloc(device.pool());
  if (home == nullptr) throw std::runtime_error("the port has no free buffer");
  std::uint16_t room = home->buf_len;
  references_ = rte_pktmbuf_ext_shinfo_init_helper(home->buf_addr, &room, [](void*, void*) {}, nullptr);
}

std::shared_ptr<void> Lender::map(Bytes memory) {
  if (memory.size() < smallest_loan) return nullptr;
  if (const auto next = leases_.upper_bound(memory.data()); next != leases_.end())
    if (std::shared_ptr<Lease> lease = next->second.lock(); lies_within(memory, lease->mapping)) return lease;
  const std::optional<Bytes> mapping = table_.acquire(memory);
  if (!mapping) return nullptr;
  auto lease = std::make_shared<Lease>(*this, *mapping);
  leases_[mapping->data() + mapping->size()] = lease;
  return lease;
}

void Lender::chain(std::span<rte_mbuf* const> frames, std::span<const Loan> loans) {
  std::array<rte_mbuf*, 2 * Loans{}.list.size()> spare;
  if (rte_pktmbuf_alloc_bulk(device_.pool(), spare.data(), 2 * loans.size()) != 0) {
    for (const Loan& loan : loans) copy_in(*frames[loan.frame], loan);
    return;
  }
  rte_mbuf_ext_refcnt_update(references_, static_cast<std::int16_t>(loans.size()));
  for (std::size_t i = 0; i < loans.size(); ++i) {
    const Loan& loan = loans[i];
    rte_mbuf* const header = frames[loan.frame];
    rte_mbuf* const payload = spare[2 * i];
    rte_mbuf* const trailer = spare[2 * i + 1];
    auto* const start = const_cast<std::uint8_t*>(loan.payload.data());
    rte_pktmbuf_attach_extbuf(payload, start, reinterpret_cast<std::uintptr_t>(start), loan.payload.size(),
                              references_);
    // A pad of up to three bytes, and the ICRC.
    store(rte_pktmbuf_mtod(trailer, std::uint8_t*),
          load<std::uint64_t>(rte_pktmbuf_mtod_offset(header, std::uint8_t*, loan.header_bytes)));

    header->data_len = loan.header_bytes;
    payload->data_len = loan.payload.size();
    trailer->data_len = header->pkt_len - header->data_len - payload->data_len;
    header->next = payload;
    payload->next = trailer;
    header->nb_segs = 3;
  }
}

/// An idle queue keeps its last mbufs, so true does not mean that the NIC still needs them.
bool Lender::has_loans_out() const { return rte_mbuf_ext_refcnt_read(references_) > 1; }

bool Lender::wait_until_sent(std::chrono::milliseconds patience) const {
  const auto give_up = std::chrono::steady_clock::now() + patience;
  for (bool last_try = false; !last_try; sched_yield()) {
    last_try = std::chrono::steady_clock::now() >= give_up;
    // The ring's last offset is its newest frame. mlx5 counts otherwise, but asking makes it free what has been sent.
    const int newest = rte_eth_tx_descriptor_status(device_.port(), queue_, device_.transmit_descriptors() - 1);
    if (!has_loans_out() || (device_.queues().report_each_frame && newest == RTE_ETH_TX_DESC_DONE)) return true;
  }
  return false;
}

bool Lender::reclaim() {
  if (!has_loans_out()) return true;
  clear_backlog_();
  if (device_.queues().report_each_frame) return wait_until_sent(stuck_after);
  if (wait_until_sent(time_to_drain)) return true;
  if (rte_eth_dev_tx_queue_stop(device_.port(), queue_) != 0) return false;
  rte_eth_dev_tx_queue_start(device_.port(), queue_);
  return true;
}

}  // namespace uroce::dpdk
