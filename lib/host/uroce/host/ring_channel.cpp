#include "ring_channel.hpp"

#include <sys/eventfd.h>

namespace uroce::host {

bool RingChannel::push(FrameRing& ring, std::uint16_t link, Bytes frame) {
  FrameSlot* slot = ring.vacant();
  if (slot == nullptr) return false;
  // An oversized frame is truncated, and then fails the length check of whoever parses it.
  slot->link = link;
  slot->size = std::min(frame.size(), slot->data.size());
  std::copy_n(frame.begin(), slot->size, slot->data.begin());
  ring.publish();
  return true;
}

bool RingChannel::pass_frame(std::uint16_t link, Bytes frame) {
  must_wake_ = true;
  return push(received_, link, frame);
}

Time RingChannel::poll(Time now, Receiver& receiver) {
  if (failed_.load(std::memory_order_acquire)) [[unlikely]]
    std::rethrow_exception(failure_);
  for (; notices_.front() != nullptr; notices_.pop()) receiver.on_notice(*notices_.front());
  for (const FrameSlot* slot = nullptr; (slot = to_send_.front()) != nullptr; to_send_.pop())
    if (!receiver.on_frame(slot->link, slot->bytes())) break;
  if (must_wake_ || !waiting_requests_.empty()) [[unlikely]]
    hand_over();
  return waiting_requests_.empty() ? never : now;
}

void RingChannel::hand_over() {
  for (; !waiting_requests_.empty() && requests_.vacant() != nullptr; waiting_requests_.pop_front()) {
    *requests_.vacant() = waiting_requests_.front();
    requests_.publish();
  }
  must_wake_ = false;
  eventfd_write(doorbell_, 1);
}

void RingChannel::feed(control::ControlMultiplexer& multiplexer, Time now) {
  for (; requests_.front() != nullptr; requests_.pop()) multiplexer.on_request(lcore_, *requests_.front(), now);
  // One ring's worth at a time, so that a flood cannot keep the answers from leaving.
  for (std::size_t count = 0; count < ring_size && received_.front() != nullptr; ++count) {
    multiplexer.on_frame(lcore_, received_.front()->link, received_.front()->bytes(), now);
    received_.pop();
  }
}

bool RingChannel::empty_outbox(control::ControlMultiplexer& multiplexer) {
  auto& [frames, notices] = multiplexer.outbox(lcore_);
  while (!frames.empty() && push(to_send_, frames.front().link, frames.front().bytes)) frames.pop_front();
  for (; !notices.empty() && notices_.vacant() != nullptr; notices.pop_front()) {
    *notices_.vacant() = notices.front();
    notices_.publish();
  }
  return frames.empty() && notices.empty();
}

void RingChannel::fail(std::exception_ptr failure) {
  failure_ = std::move(failure);
  failed_.store(true, std::memory_order_release);
}

}  // namespace uroce::host
