#include "model_queue.hpp"

#include <gtest/gtest.h>
#include <rte_dev.h>
#include <rte_ethdev.h>

#include <algorithm>

#include <uroce/dpdk/dma_table.hpp>

namespace uroce::test {
namespace {

ModelQueue* model_queue = nullptr;

constexpr std::size_t mlx5_mbufs_per_completion = 32;
constexpr std::size_t mlx5_longest_inlined = 290;

}  // namespace

ModelQueue::ModelQueue(std::uint16_t port, Driver driver) : driver_(driver) {
  model_queue = this;
  auto& calls = rte_eth_fp_ops[port];
  calls.tx_pkt_burst = [](void*, rte_mbuf** frames, std::uint16_t count) {
    return model_queue->take_burst({frames, count});
  };
  if (driver != Driver::virtio)
    calls.tx_descriptor_status = [](void*, std::uint16_t) { return model_queue->newest_status(); };
}

ModelQueue::~ModelQueue() {
  for (const Slot& slot : ring_) rte_pktmbuf_free(slot.frame);
  model_queue = nullptr;
}

void ModelQueue::set_paused(bool paused) {
  paused_ = paused;
  transmit();
}

std::uint16_t ModelQueue::take_burst(std::span<rte_mbuf*> frames) {
  if (driver_ == Driver::mlx5)
    take_completions();
  else if (ring_.size() + frames.size() > capacity)
    free_oldest(std::min(sent_, ring_.size() + frames.size() - capacity));

  frames = frames.first(std::min(frames.size(), capacity - ring_.size()));
  for (rte_mbuf* const frame : frames) {
    ring_.push_back({frame});
    if (frame->pkt_len > mlx5_longest_inlined) mbufs_since_completion_ += frame->nb_segs;
  }
  if (mbufs_since_completion_ >= mlx5_mbufs_per_completion) {
    ring_.back().wants_completion = true;
    mbufs_since_completion_ = 0;
  }
  transmit();
  return frames.size();
}

int ModelQueue::newest_status() {
  if (driver_ == Driver::e1000) return sent_ == ring_.size() ? RTE_ETH_TX_DESC_DONE : RTE_ETH_TX_DESC_FULL;
  take_completions();
  // mlx5 counts offsets from its oldest mbuf, so the last one is done unless the ring is full.
  return RTE_ETH_TX_DESC_DONE;
}

void ModelQueue::take_completions() {
  for (int taken = 0; taken < 2; ++taken) {
    const std::size_t index = std::ranges::find_if(ring_, &Slot::wants_completion) - ring_.begin();
    if (index < sent_) free_oldest(index + 1);
  }
}

void ModelQueue::free_oldest(std::size_t count) {
  for (sent_ -= count; count > 0; --count) {
    rte_pktmbuf_free(ring_.front().frame);
    ring_.pop_front();
  }
}

void ModelQueue::transmit() {
  for (; !paused_ && sent_ < ring_.size(); ++sent_) {
    std::vector<std::uint8_t>& frame = wire.emplace_back();
    for (const rte_mbuf* piece = ring_[sent_].frame; piece != nullptr; piece = piece->next) {
      const Bytes bytes(rte_pktmbuf_mtod(piece, const std::uint8_t*), piece->data_len);
      const auto holds_it = [&](Bytes mapping) { return dpdk::lies_within(bytes, mapping); };
      ASSERT_TRUE(RTE_MBUF_DIRECT(piece) || std::ranges::any_of(mappings, holds_it)) << "the NIC read unmapped memory";
      frame.insert(frame.end(), bytes.begin(), bytes.end());
    }
  }
}

extern "C" int rte_dev_dma_map(rte_device* /*dev*/, void* addr, std::uint64_t /*iova*/, std::size_t len) {
  model_queue->mappings.emplace_back(static_cast<const std::uint8_t*>(addr), len);
  return 0;
}

extern "C" int rte_dev_dma_unmap(rte_device* /*dev*/, void* addr, std::uint64_t /*iova*/, std::size_t /*len*/) {
  const auto found = std::ranges::find(model_queue->mappings, addr, [](Bytes mapping) { return mapping.data(); });
  if (found == model_queue->mappings.end())
    ADD_FAILURE() << "this memory is not mapped";
  else
    model_queue->mappings.erase(found);
  return 0;
}

}  // namespace uroce::test
