#include "port_link.hpp"

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <utility>

namespace uroce::dpdk {
namespace {

constexpr Duration backlog_retry = std::chrono::microseconds(2);
constexpr Duration backlog_patience = std::chrono::milliseconds(100);

std::uint8_t* data_of(rte_mbuf* mbuf) { return rte_pktmbuf_mtod(mbuf, std::uint8_t*); }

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

std::span<const Frame> PortLink::receive(Time now) { return receive_burst(now); }

std::span<Frame> PortLink::receive_burst(Time now) {
  if (received_count_ != 0) rte_pktmbuf_free_bulk(received_.data(), received_count_);
  if (backlog_count_ != 0) flush_backlog(now);

  // A port that is down may not have been started.
  received_count_ = up_ ? rte_eth_rx_burst(port_, 0, received_.data(), max_burst) : 0;
  // A chained mbuf is longer than any RoCE frame. Its first segment is passed on, to be dropped as truncated.
  for (std::size_t i = 0; i < received_count_; ++i)
    received_frames_[i] = {data_of(received_[i]), received_[i]->data_len};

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

void PortLink::run_check(Time now) {
  const Status status = check(now);
  up_ = status.up;
  next_check_ = now + status.check_again_in;
  sent_since_sign_of_life_ = 0;
  if (backlog_count_ != 0) flush_backlog(now);
}

std::size_t PortLink::transmit(rte_mbuf** mbufs, std::size_t count, Time now) {
  const std::size_t taken = rte_eth_tx_burst(port_, 0, mbufs, count);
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
    std::shift_left(backlog_.begin(), backlog_.end(), taken);
    last_progress_ = now;
  } else if (!up_ || now - last_progress_ >= backlog_patience) {
    rte_pktmbuf_free_bulk(backlog_.data(), backlog_count_);
    discarded_ += std::exchange(backlog_count_, 0);
  }
}

void PortLink::replace_sent_mbufs() {
  if (rte_pktmbuf_alloc_bulk(device_->pool(), reserved_.data(), spent_count_) != 0) return;
  for (std::size_t i = 0; i < spent_count_; ++i) reserved_frames_[i].data = data_of(reserved_[i]);
  spent_count_ = 0;
}

}  // namespace uroce::dpdk
