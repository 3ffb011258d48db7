#include "shm_link.hpp"

namespace uroce::shm {

RingFiles ShmLink::open_writer() {
  RingFiles for_reader;
  writer_.emplace(for_reader);
  full_since_ = never;
  if (reader_) reader_->announce_return_ring();
  return for_reader;
}

void ShmLink::open_reader(RingFiles files) {
  RingReader& reader = reader_.emplace(std::move(files));
  if (writer_) reader.announce_return_ring();
}

Time ShmLink::peer_read_until(Time now) {
  if (!writer_) return now;
  const Time read_until = writer_->read_until(now);
  const bool answer_may_wait = reader_ ? reader_->has_frames() : writer_->awaits_return_ring();
  return answer_may_wait || full_since_ != never ? Time::min() : read_until;
}

std::span<const Frame> ShmLink::receive(Time now) {
  retry_at_ = never;
  may_have_more_at_ = never;
  if (!reader_ || !reader_->needs_polling()) {
    found_empty_at_ = now;
    return {};
  }
  const bool is_spinning = now > found_empty_at_ && now < found_empty_at_ + std::chrono::nanoseconds(200);
  if (is_spinning) may_have_more_at_ = now;
  return reader_->receive(is_spinning);
}

std::span<Frame> ShmLink::reserve(Time now) {
  discarding_ = false;
  if (writer_) [[likely]] {
    if (const std::span<Frame> buffers = writer_->reserve(); !buffers.empty()) [[likely]] {
      full_since_ = retry_at_ = never;
      return buffers;
    }
    full_since_ = std::min(full_since_, now);
    if (now - full_since_ < stall_timeout) {
      retry_at_ = now + std::min<Duration>((now - full_since_) / 4, std::chrono::milliseconds(1));
      return {};
    }
  }
  discarding_ = true;
  if (!waste_) waste_.emplace();
  return waste_->first(max_burst);
}

void ShmLink::send(std::size_t count, Time /*now*/) {
  if (writer_ && !discarding_) [[likely]]
    writer_->send(count);
  else
    discarded_ += count;
}

}  // namespace uroce::shm
