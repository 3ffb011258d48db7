#include "shard.hpp"

#include <uroce/engine/engine.hpp>

namespace uroce::attach {
namespace {

constexpr Duration backlog_interval = std::chrono::microseconds(200);
/// How often a ring with no doorbell is read.
constexpr Duration silent_ring_interval = std::chrono::milliseconds(1);
constexpr Duration full_save_interval = std::chrono::milliseconds(1);

}  // namespace

Shard::Shard(SharedByShards& shared, control::Channel& channel, Allocator& allocator, const CounterFile* counters)
    : shared_(shared),
      index_(0),
      counters_(counters),
      device_(allocator, channel, system_entropy()),
      links_(device_, shared, 0) {
  device_.engine().adopt(shared.port.congestion);
}

Shard::Shard(Shard& first, control::Channel& channel, ShardIndex index)
    : shared_(first.shared_),
      index_(index),
      counters_(first.counters_),
      device_(first.device_, channel, system_entropy()),
      links_(device_, shared_, index) {
  device_.engine().adopt(shared_.port.congestion);
}

Time Shard::poll(Time now) {
  const Time due = device_.poll(now);
  links_.close_drained_rings();
  return finish_poll(links_.has_silent_ring() ? std::min(due, now + silent_ring_interval) : due, now);
}

Time Shard::transmit(Time now) { return finish_poll(std::min(due_, device_.engine().transmit(now)), now); }

void Shard::save_counters() const {
  if (counters_ != nullptr) counters_->save(device_.counters(), index_);
  if (daemons_copy_ != nullptr) *daemons_copy_ = device_.counters();
}

Time Shard::finish_poll(Time due, Time now) {
  if (now < next_full_save_) [[likely]] {
    std::memcpy(static_cast<void*>(daemons_copy_), &device_.counters(),
                offsetof(Counters, tx_bytes) + sizeof Counters::tx_bytes);
  } else {
    save_counters();
    if (counters_ == nullptr && daemons_copy_ != nullptr) next_full_save_ = now + full_save_interval;
  }
  return due_ = shared_.daemon.flush() ? due : std::min(due, now + backlog_interval);
}

void Shard::break_qps(std::span<const std::uint32_t> numbers) {
  for (const std::uint32_t number : numbers) {
    device_.engine().environment().raise(EventKind::qp_fatal, number);
    fail_qp(number);
  }
}

void Shard::fail_qp(std::uint32_t number) {
  engine::ScheduledQp& qp = *device_.engine().find_qp(number);
  if (qp.state() != QpState::reset) device_.engine().modify_qp(qp, {.state = QpState::error});
}

void Shard::lose_daemon() {
  device_.engine().for_each_qp([this](const transport::Qp& qp) { fail_qp(qp.number()); });
  close_links();
}

void Shard::close_links() {
  daemons_copy_ = nullptr;
  next_full_save_ = Time::min();
  links_.close_all();
}

}  // namespace uroce::attach
