#include "record_queue.hpp"

#include <cstring>

namespace uroce::daemon {

RecordQueue::RecordQueue(std::size_t buffer_bytes)
    : payloads_(buffer_bytes),
      events_(std::clamp<std::size_t>(buffer_bytes / sizeof(ReceiveEvent), 1 << 15, 1 << 20)),
      offsets_(events_.slot_count()) {}

void RecordQueue::push(const ReceiveEvent& event, const Payload& payload) {
  const PayloadHeader header{events_.end_index(), event.length};
  const bool fits = payload.size == event.length && payloads_.has_room(sizeof header + event.length);
  (events_.push() = event).record_offset = fits ? 0 : ReceiveEvent::not_recorded;
  if (fits)
    payloads_.push_pieces(header, [&](auto&& add) { payload.for_each_piece(payload.size, add); });
  else
    overruns_.fetch_add(1, std::memory_order_relaxed);
}

bool RecordQueue::has_ready() const {
  return !empty() && (events_.front().record_offset == ReceiveEvent::not_recorded ||
                      events_.begin_index() < written_end_.load(std::memory_order_acquire));
}

void RecordQueue::publish_oldest(const EventRing& ring, std::uint32_t lane) {
  ReceiveEvent& event = events_.front();
  if (event.record_offset != ReceiveEvent::not_recorded) {
    const std::atomic<std::uint64_t>& offset = offsets_[events_.slot_of(events_.begin_index())];
    event.record_offset = has_ready() ? offset.load(std::memory_order_relaxed) : ReceiveEvent::not_recorded;
    if (event.record_offset == ReceiveEvent::not_recorded) overruns_.fetch_add(1, std::memory_order_relaxed);
  }
  ring.publish(lane, event);
  events_.pop();
  published_end_.store(events_.begin_index(), std::memory_order_release);
}

bool RecordQueue::write_to(AppendFile& file, std::atomic<std::uint64_t>& write_errors) {
  taken_.clear();
  headers_.clear();
  payloads_.take(taken_);
  if (taken_.empty()) return false;
  // The payloads are moved together, and written at once.
  std::size_t size = 0;
  for (std::size_t at = 0; at < taken_.size();) {
    const PayloadHeader header = headers_.emplace_back(load<PayloadHeader>(&taken_[at]));
    std::memmove(&taken_[size], &taken_[at] + sizeof header, header.size);
    size += header.size;
    at += sizeof header + header.size;
  }
  const AppendFile::Written written = file.append(Bytes(taken_).first(size));

  std::uint64_t whole = 0;
  std::uint64_t end = 0;
  for (const PayloadHeader& header : headers_) {
    const bool is_written = (end += header.size) <= written.size;
    offsets_[events_.slot_of(header.event)].store(is_written ? written.offset + whole : ReceiveEvent::not_recorded,
                                                  std::memory_order_relaxed);
    if (is_written) whole = end;
  }
  if (written.size != size) {
    ++write_errors;
    file.cut_at(written.offset + whole);
  }
  written_end_.store(headers_.back().event + 1, std::memory_order_release);
  return true;
}

}  // namespace uroce::daemon
