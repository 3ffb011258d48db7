#include "ping_pong.hpp"

#include <atomic>
#include <stdexcept>
#include <utility>

namespace uroce::traffic {
namespace {

constexpr std::uint32_t signal_interval = 16;
/// An unreliable ping is lost after this long, and a microsecond for each byte.
constexpr Duration ping_patience = std::chrono::milliseconds(100);

}  // namespace

PingPong::PingPong(Workspace& workspace, Time now) : Driver(workspace, now), request_(space.first_request()) {}

Time PingPong::step(std::span<const Completion> completions, Time now) {
  for (const Completion& completion : completions) {
    const RequestId id = RequestId::unpack(completion.id);
    if (id.is_receive) {
      on_arrival(space.arrived(id.value), now);
      space.repost(id);
    } else {
      completed_ += signal_interval;
    }
  }
  if (space.layout.receives == 0) {
    const std::uint8_t last = std::atomic_ref(space.arrived(0).back()).load(std::memory_order_acquire);
    if (last != std::exchange(seen_mark_, last)) on_arrival(space.arrived(0), now);
  }

  const Time lost_at =
      space.plan.is_reliable() ? never : sent_at_ + ping_patience + std::chrono::microseconds(space.plan.size);
  if (awaited_ && now >= lost_at) {
    awaited_ = false;
    ++tally.unanswered;
  }
  if (now >= end || (space.plan.count != 0 && pings_ == space.plan.count)) stop();
  const bool has_room = posted_ - completed_ < space.layout.send_depth;
  const bool pings_now = has_room && space.initiates && !awaited_ && !stopped;
  if (pings_now) ping(now);
  if (has_room && echo_ != nullptr) send(std::exchange(echo_, nullptr));
  space.post_receives();
  if (!awaited_ || space.plan.is_reliable()) return never;
  return pings_now ? now + ping_patience : lost_at;
}

void PingPong::on_arrival(MutableBytes message, Time now) {
  ++tally.received;
  if (!space.initiates) {
    echo_ = message.data();
    return;
  }
  const bool is_stale = !awaited_ || (!message.empty() && message.back() != mark());
  if (is_stale && (!space.plan.is_reliable() || !space.plan.verify)) return;
  if (is_stale)
    throw std::runtime_error("wrong data on QP 0, message " + std::to_string(pings_) + ", in its last byte");
  if (space.plan.verify && !message.empty())
    verify(message.first(message.size() - 1), space.pattern(0, pings_), 0, pings_);
  awaited_ = false;
  times.add(now - sent_at_);
  ++tally.completed;
  tally.elapsed = now - start;
}

void PingPong::ping(Time now) {
  ++pings_;
  const MutableBytes message{space.source(0), space.plan.size};
  if (space.plan.verify) space.pattern(0, pings_).fill(message);
  if (!message.empty()) message.back() = mark();
  send(message.data());
  awaited_ = true;
  sent_at_ = now;
}

void PingPong::send(const std::uint8_t* message) {
  request_.signaled = ++posted_ % signal_interval == 0;
  request_.local = space.layout.inline_bytes == 0 ? SgeList(space.message_at(message)) : SgeList();
  request_.inline_data = {message, space.layout.inline_bytes};
  space.endpoints.front()->post({&request_, 1});
}

}  // namespace uroce::traffic
