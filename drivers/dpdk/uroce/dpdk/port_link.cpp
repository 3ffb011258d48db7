#include "port_link.hpp"

#include <rte_ethdev.h>
#include <rte_mbuf.h>

#include <algorithm>
#include <utility>

namespace uroce::dpdk {
namespace {

constexpr Duration backlog_retry = std::chrono::microseconds(2);
constexpr Duration backlog_timeout = std::chrono::milliseconds(100);

/// Fewer frames than this are an exchange of messages and ACKs, and more are a stream.
constexpr std::size_t stream_frames = 4;

void** as_objects(rte_mbuf** mbufs) { return reinterpret_cast<void**>(mbufs); }

}  // namespace

PortLink::PortLink(std::shared_ptr<SharedPort> port, std::size_t lcore)
    : shared_(std::move(port)),
      pool_(shared_->device().pool()),
      lcore_(lcore),
      port_(shared_->device().port()),
      transmit_queue_(lcore % shared_->device().queues().transmit),
      up_(shared_->up_),
      ring_frames_(shared_->traits_.ring_frames) {
  if (shared_->device().queues().transmit < shared_->lcores() || shared_->traits_.transmits_by_itself)
    transmit_guard_ = &shared_->guards_.at(transmit_queue_).mutex;
  if (DmaTable* table = shared_->dma_table())
    zero_copy_ = std::make_unique<ZeroCopySender>(shared_->device(), transmit_queue_, *table,
                                                  [this] { return std::span(backlog_).first(backlog_count_); });
  if (rte_eth_rxq_info ring{}; lcore_ < shared_->device().queues().receive &&
                               rte_eth_rx_queue_info_get(port_, lcore_, &ring) == 0 && ring.nb_desc != 0 &&
                               rte_eth_rx_queue_count(port_, lcore_) >= 0)
    ring_marker_.emplace(ring.nb_desc);
  replace_sent_mbufs();
  shared_->links_.at(lcore_) = this;
}

PortLink::~PortLink() {
  shared_->links_[lcore_] = nullptr;
  rte_pktmbuf_free_bulk(received_.data(), received_count_);
  rte_pktmbuf_free_bulk(reserved_.data() + spent_count_, max_burst - spent_count_);
  discard_backlog();
}

std::shared_ptr<void> PortLink::map_for_dma(Bytes memory) { return zero_copy_ ? zero_copy_->map(memory) : nullptr; }

void PortLink::use_rings(std::span<const SlotPrefetcher> receive, std::span<const SlotPrefetcher> transmit) {
  receive_queue_count_ = next_receive_queue_ = 0;
  for (std::size_t queue = lcore_; queue < receive.size(); queue += shared_->lcores())
    receive_queues_.at(receive_queue_count_++) = {.number = static_cast<std::uint16_t>(queue), .slots = receive[queue]};
  transmit_slots_ = transmit_queue_ < transmit.size() ? transmit[transmit_queue_] : SlotPrefetcher{};
  if (shared_->lcores() == 1 && receive_guard_ == nullptr) plain_ = receive.size() == 1 && from_kernel_ == nullptr;
}

void PortLink::guard_bursts() {
  receive_guard_ = transmit_guard_ = &shared_->guards_.at(transmit_queue_).mutex;
  plain_ = false;
}

std::span<const Frame> PortLink::receive(Time now) {
  if (received_count_ != 0) free_received_mbufs();
  if (backlog_count_ != 0) flush_backlog(now);
  if (zero_copy_ && now >= zero_copy_->deadline()) [[unlikely]]
    zero_copy_->finish_unmapping(now);

  // A port that is down may not have been started.
  received_count_ = 0;
  if (up()) received_count_ = plain_ ? take_from(receive_queues_.front()) : take_from_any_queue();
  // A chained or jumbo frame is longer than any RoCE frame. Its start is passed on, to be dropped as truncated.
  for (std::size_t i = 0; i < received_count_; ++i)
    received_frames_[i] = {rte_pktmbuf_mtod(received_[i], std::uint8_t*),
                           std::min<std::uint32_t>(received_[i]->data_len, buffer_bytes)};
  if (ring_marker_)
    ring_marker_->on_burst(std::span(received_frames_).first(received_count_), now, [this] { return count_waiting(); });

  if (received_count_ != 0)
    postpone_check(now + SharedPort::quiet_period);
  else if (now >= quiet_from() && lcore_ == 0)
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
  if (!up() || count == 0) {
    zero_copy_list_.count = 0;
    discarded_ += count;
    return;
  }
  for (std::size_t i = 0; i < count; ++i) {
    reserved_[i]->data_len = reserved_frames_[i].size;
    reserved_[i]->pkt_len = reserved_frames_[i].size;
  }
  if (zero_copy_list_.count != 0) [[unlikely]]
    zero_copy_->chain(reserved_, std::span(zero_copy_list_.list).first(std::exchange(zero_copy_list_.count, 0)));
  const std::size_t taken = transmit(reserved_.data(), count, now);
  if (taken != count) {
    backlog_count_ = count - taken;
    std::copy_n(&reserved_[taken], backlog_count_, backlog_.begin());
    last_attempt_ = last_progress_ = now;
  }
  // Allocate now, while the peer is busy with these frames, so that the next send does not wait for it.
  spent_count_ = count;
  replace_sent_mbufs();
}

Time PortLink::deadline() const {
  // The engine takes only a full burst as a sign that more frames wait.
  if (burst_limit() != max_burst) return Time{};
  const Time check = std::min(lcore_ == 0 ? quiet_from() : never, zero_copy_ ? zero_copy_->deadline() : never);
  return backlog_count_ == 0 ? check : std::min(check, last_attempt_ + backlog_retry);
}

void PortLink::prepare_to_sleep(SleepPlan& plan) {
  // No frame comes while the port is down, and `deadline` says when to look at it again.
  if (!up()) return;
  if (const int descriptor = shared_->receive_descriptor(); descriptor >= 0 && lcore_ == 0)
    plan.wake_on(descriptor);
  else
    plan.wake_within(SleepPlan::unannounced);
}

inline std::size_t PortLink::take_from(ReceiveQueue& queue) {
  if (!queue.slots) return rte_eth_rx_burst(port_, queue.number, received_.data(), burst_limit());
  // Fetching a slot that is still empty takes it away from its writer, so first see whether a stream has arrived.
  std::size_t count = rte_eth_rx_burst(port_, queue.number, received_.data(), stream_frames);
  if (count == 0) return 0;
  queue.slots.advance(count);
  if (count == stream_frames) {
    if (queue.usual_burst > count && received_[count - 1]->data_len <= SlotPrefetcher::longest_frame)
      queue.slots.fetch_to_read(queue.usual_burst - count);
    const std::size_t rest = rte_eth_rx_burst(port_, queue.number, &received_[count], max_burst - count);
    queue.slots.advance(rest);
    count += rest;
  }
  queue.usual_burst = count;
  return count;
}

std::size_t PortLink::take_from_kernel() {
  std::size_t count = 0;
  for (; count < max_burst && from_kernel_->front() != nullptr; from_kernel_->pop())
    received_[count++] = *from_kernel_->front();
  return count;
}

std::size_t PortLink::take_from_any_queue() {
  if (from_kernel_ != nullptr && from_kernel_->front() != nullptr) return take_from_kernel();
  std::unique_lock<std::mutex> lock;
  if (receive_guard_ != nullptr) lock = std::unique_lock(*receive_guard_);
  std::size_t count = 0;
  for (std::size_t tried = 0; count == 0 && tried < receive_queue_count_ && up(); ++tried) {
    count = take_from(receive_queues_[next_receive_queue_]);
    if (++next_receive_queue_ == receive_queue_count_) next_receive_queue_ = 0;
  }
  return count;
}

std::size_t PortLink::count_waiting() const {
  std::unique_lock<std::mutex> lock;
  if (receive_guard_ != nullptr) lock = std::unique_lock(*receive_guard_);
  return up() ? std::max(rte_eth_rx_queue_count(port_, lcore_), 0) : 0;
}

void PortLink::free_received_mbufs() {
  rte_mempool* const pool = pool_;
  const auto needs_no_unpicking = [pool](const rte_mbuf* mbuf) {
    return mbuf->pool == pool && mbuf->nb_segs == 1 && RTE_MBUF_DIRECT(mbuf) && rte_mbuf_refcnt_read(mbuf) == 1;
  };
  if (std::ranges::all_of(std::span(received_).first(received_count_), needs_no_unpicking))
    rte_mempool_put_bulk(pool, as_objects(received_.data()), received_count_);
  else
    rte_pktmbuf_free_bulk(received_.data(), received_count_);
}

void PortLink::run_check(Time now) {
  postpone_check(shared_->check_if_quiet(now));
  sent_since_sign_of_life_ = 0;
  if (backlog_count_ != 0) flush_backlog(now);
}

inline std::size_t PortLink::give_to_queue(rte_mbuf** mbufs, std::size_t count) {
  const bool prefetch = transmit_slots_ && mbufs[0]->data_len <= SlotPrefetcher::longest_frame;
  const std::size_t taken = rte_eth_tx_burst(port_, transmit_queue_, mbufs, count);
  transmit_slots_.advance(taken);
  if (prefetch) transmit_slots_.fetch_to_write(taken);
  return taken;
}

std::size_t PortLink::give_to_guarded_queue(rte_mbuf** mbufs, std::size_t count) {
  const std::scoped_lock lock(*transmit_guard_);
  if (!up()) return 0;
  if (!shared_->traits_.transmits_by_itself) return give_to_queue(mbufs, count);
  const auto [taken, refused] = shared_->transmit({mbufs, count});
  discarded_ += refused;
  return taken;
}

std::size_t PortLink::transmit(rte_mbuf** mbufs, std::size_t count, Time now) {
  const std::size_t taken =
      transmit_guard_ == nullptr ? give_to_queue(mbufs, count) : give_to_guarded_queue(mbufs, count);
  // More frames have been sent than the ring holds, so the peer must be alive and reading them.
  sent_since_sign_of_life_ += taken;
  if (sent_since_sign_of_life_ > ring_frames_) {
    sent_since_sign_of_life_ = 0;
    postpone_check(now + SharedPort::quiet_period);
  }
  return taken;
}

void PortLink::flush_backlog(Time now) {
  last_attempt_ = now;
  if (const std::size_t taken = up() ? transmit(backlog_.data(), backlog_count_, now) : 0; taken != 0) {
    backlog_count_ -= taken;
    std::ranges::copy(std::span(backlog_).subspan(taken), backlog_.begin());
    last_progress_ = now;
  } else if (!up()) {
    discard_backlog();
  } else if (now - last_progress_ >= backlog_timeout) {
    // The device may refuse one frame for good, and take those behind it.
    const auto is_taken = [&](rte_mbuf* mbuf) { return transmit(&mbuf, 1, now) == 1; };
    backlog_count_ -= std::ranges::remove_if(std::span(backlog_).first(backlog_count_), is_taken).size();
    discard_backlog();
  }
}

void PortLink::discard_backlog() {
  rte_pktmbuf_free_bulk(backlog_.data(), backlog_count_);
  discarded_ += std::exchange(backlog_count_, 0);
}

void PortLink::replace_sent_mbufs() {
  if (rte_mempool_get_bulk(pool_, as_objects(reserved_.data()), spent_count_) != 0) return;
  // A free mbuf is one unshared segment already. Only these fields, and the lengths, matter to a sender.
  for (std::size_t i = 0; i < spent_count_; ++i) {
    reserved_[i]->data_off = RTE_PKTMBUF_HEADROOM;
    reserved_[i]->ol_flags = 0;
    reserved_frames_[i].data = rte_pktmbuf_mtod(reserved_[i], std::uint8_t*);
  }
  spent_count_ = 0;
}

}  // namespace uroce::dpdk
