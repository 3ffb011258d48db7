#include "port_link.hpp"

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <utility>

namespace uroce::dpdk {
namespace {

constexpr Duration backlog_retry = std::chrono::microseconds(2);
constexpr Duration backlog_patience = std::chrono::milliseconds(100);

/// Fewer frames than this are an exchange of messages and ACKs, and more are a stream.
constexpr std::size_t stream_frames = 4;

void** as_objects(rte_mbuf** mbufs) { return reinterpret_cast<void**>(mbufs); }

}  // namespace

PortLink::PortLink(std::unique_ptr<Device> device, std::size_t ring_frames)
    : device_(std::move(device)), port_(device_->port()), ring_frames_(ring_frames) {
  replace_sent_mbufs();
}

PortLink::~PortLink() {
  rte_pktmbuf_free_bulk(received_.data(), received_count_);
  rte_pktmbuf_free_bulk(reserved_.data() + spent_count_, max_burst - spent_count_);
  rte_pktmbuf_free_bulk(backlog_.data(), backlog_count_);
}

void PortLink::identify(const MacAddress& mac, std::uint32_t mtu, bool up) {
  mac_ = mac;
  mtu_ = std::min(mtu, max_link_mtu);
  up_ = up;
}

void PortLink::follow_rings(const SlotPrefetcher& receive, const SlotPrefetcher& transmit) {
  receive_slots_ = receive;
  transmit_slots_ = transmit;
}

std::span<const Frame> PortLink::receive(Time now) {
  if (received_count_ != 0) free_received_mbufs();
  if (backlog_count_ != 0) flush_backlog(now);

  // A port that is down may not have been started.
  received_count_ = up_ ? take_from_device() : 0;
  // A chained mbuf is longer than any RoCE frame. Its first segment is passed on, to be dropped as truncated.
  for (std::size_t i = 0; i < received_count_; ++i)
    received_frames_[i] = {rte_pktmbuf_mtod(received_[i], std::uint8_t*), received_[i]->data_len};

  if (received_count_ != 0)
    next_check_ = now + quiet_period;
  else if (now >= next_check_)
    run_check(now);
  return {received_frames_.data(), received_count_};
}

std::span<Frame> PortLink::reserve(Time now) {
  if (backlog_count_ != 0) flush_backlog(now);
  if (spent_count_ != 0) replace_sent_mbufs();
  if (backlog_count_ != 0 || spent_count_ != 0) return {};
  return reserved_frames_;
}

void PortLink::send(std::size_t count, Time now) {
  if (!up_ || count == 0) {
    discarded_ += count;
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    reserved_[i]->data_len = reserved_frames_[i].size;
    reserved_[i]->pkt_len = reserved_frames_[i].size;
  }
  const std::size_t taken = transmit(reserved_.data(), count, now);
  if (taken != count) {
    backlog_count_ = count - taken;
    std::copy_n(&reserved_[taken], backlog_count_, backlog_.begin());
    last_attempt_ = last_progress_ = now;
  }
  // Now, while the peer is at work, rather than on the way to the next frame.
  spent_count_ = count;
  replace_sent_mbufs();
}

Time PortLink::deadline() const {
  return backlog_count_ == 0 ? next_check_ : std::min(next_check_, last_attempt_ + backlog_retry);
}

std::size_t PortLink::take_from_device() {
  if (!receive_slots_) return rte_eth_rx_burst(port_, 0, received_.data(), max_burst);
  // Fetching a slot that is still empty takes it away from its writer, so first see whether a stream has arrived.
  std::size_t count = rte_eth_rx_burst(port_, 0, received_.data(), stream_frames);
  if (count == 0) return 0;
  receive_slots_.advance(count);
  if (count == stream_frames) {
    if (usual_burst_ > count && received_[count - 1]->data_len <= SlotPrefetcher::longest_frame)
      receive_slots_.fetch_to_read(usual_burst_ - count);
    const std::size_t rest = rte_eth_rx_burst(port_, 0, &received_[count], max_burst - count);
    receive_slots_.advance(rest);
    count += rest;
  }
  usual_burst_ = count;
  return count;
}

void PortLink::free_received_mbufs() {
  rte_mempool* const pool = device_->pool();
  const auto needs_no_unpicking = [pool](const rte_mbuf* mbuf) {
    return mbuf->pool == pool && mbuf->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf) && rte_mbuf_refcnt_read(mbuf) == 1;
  };
  if (std::ranges::all_of(std::span(received_).first(received_count_), needs_no_unpicking))
    rte_mempool_put_bulk(pool, as_objects(received_.data()), received_count_);
  else
    rte_pktmbuf_free_bulk(received_.data(), received_count_);
}

void PortLink::run_check(Time now) {
  const Status status = check(now);
  up_ = status.up;
  next_check_ = now + status.check_again_in;
  sent_since_sign_of_life_ = 0;
  if (backlog_count_ != 0) flush_backlog(now);
}

std::size_t PortLink::transmit(rte_mbuf** mbufs, std::size_t count, Time now) {
  const bool prefetch = transmit_slots_ && mbufs[0]->data_len <= SlotPrefetcher::longest_frame;
  const std::size_t taken = rte_eth_tx_burst(port_, 0, mbufs, count);
  transmit_slots_.advance(taken);
  if (prefetch) transmit_slots_.fetch_to_write(taken);
  // More than the ring holds has gone, so somebody is emptying it.
  sent_since_sign_of_life_ += taken;
  if (sent_since_sign_of_life_ > ring_frames_) {
    sent_since_sign_of_life_ = 0;
    next_check_ = now + quiet_period;
  }
  return taken;
}

void PortLink::flush_backlog(Time now) {
  last_attempt_ = now;
  if (const std::size_t taken = up_ ? transmit(backlog_.data(), backlog_count_, now) : 0; taken != 0) {
    backlog_count_ -= taken;
    std::ranges::copy(std::span(backlog_).subspan(taken), backlog_.begin());
    last_progress_ = now;
  } else if (!up_ || now - last_progress_ >= backlog_patience) {
    rte_pktmbuf_free_bulk(backlog_.data(), backlog_count_);
    discarded_ += std::exchange(backlog_count_, 0);
  }
}

void PortLink::replace_sent_mbufs() {
  if (rte_mempool_get_bulk(device_->pool(), as_objects(reserved_.data()), spent_count_) != 0) return;
  // A free mbuf is one unshared segment already. Only these fields, and the lengths, matter to a sender.
  for (std::size_t i = 0; i < spent_count_; ++i) {
    reserved_[i]->data_off = RTE_PKTMBUF_HEADROOM;
    reserved_[i]->ol_flags = 0;
    reserved_frames_[i].data = rte_pktmbuf_mtod(reserved_[i], std::uint8_t*);
  }
  spent_count_ = 0;
}

}  // namespace uroce::dpdk
