#include "frame_ring.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <uroce/base/no_cancellation.hpp>
#include <uroce/wire/packet.hpp>

#include "passed_files.hpp"

namespace uroce::shm {
namespace {

constexpr int size_seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
/// The processor streams longer frames in by itself.
constexpr std::uint32_t longest_prefetched = 512;
/// While the reader keeps up, the writer uses only this many descriptors, and about this much of the buffers.
constexpr std::size_t busiest_descriptors = 32;
constexpr std::size_t busiest_bursts = 8;
constexpr std::size_t busiest_bytes = 64 << 10;

const FileDescriptor& make_memory(FileDescriptor& memory) {
  memory = FileDescriptor(memfd_create("uroce-ring", MFD_CLOEXEC | MFD_ALLOW_SEALING));
  if (!memory || ftruncate(memory.get(), FrameRing::bytes) != 0 || fcntl(memory.get(), F_ADD_SEALS, size_seals) != 0)
    throw_errno("cannot make a ring in shared memory");
  return memory;
}

FileDescriptor checked_memory(FileDescriptor memory) {
  if (!is_ring_memory(memory))
    throw std::runtime_error("the peer's ring is not a sealed memfd of the right size; run one uroce at both ends");
  return memory;
}

bool is_one_sided(const Frame& frame) {
  wire::Ethernet ethernet;
  const auto found = wire::parse_ethernet(frame.bytes(), ethernet) ? wire::peek_bth(ethernet) : std::nullopt;
  if (!found) return false;
  const wire::OpcodeInfo& info = wire::opcode_table[found->bth.opcode()];
  return info.operation != wire::Operation::send && !info.is_response();
}

}  // namespace

/// Touching a file that has shrunk, or a hugepage that has been taken away, would kill this process.
bool is_ring_memory(const FileDescriptor& memory) {
  const int seals = fcntl(memory.get(), F_GET_SEALS);
  struct stat status{};
  struct statfs system{};
  return seals >= 0 && (seals & size_seals) == size_seals && fstat(memory.get(), &status) == 0 &&
         status.st_size == FrameRing::bytes && fstatfs(memory.get(), &system) == 0 && system.f_type == TMPFS_MAGIC;
}

RingWriter::RingWriter(RingFiles& for_reader) : FrameRing(make_memory(for_reader.memory)) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a doorbell");
  doorbell_ = FileDescriptor(ends[0]);
  // Otherwise the reader could send descriptors to this end, and closing them could block.
  shutdown(doorbell(), SHUT_RD);
  for_reader.doorbell = FileDescriptor(ends[1]);
  move_buffers_to(0);
}

void RingWriter::learn_readers_position() {
  read_ = position_ - std::min<std::uint64_t>(position_ - header().read.load(std::memory_order_acquire), capacity);
}

Time RingWriter::read_until(Time now) {
  learn_readers_position();
  if (read_ < marked_position_) return read_until_;
  read_until_ = read_ == position_ ? now : marked_time_;
  marked_position_ = position_;
  marked_time_ = now;
  return read_until_;
}

void RingWriter::look_for_room() {
  learn_readers_position();
  if (read_ == position_ && offset_ != 0) move_buffers_to(0);
  bytes_since_look_ = 0;
  may_restart_ = false;
}

void RingWriter::move_buffers_to(std::size_t offset) {
  offset_ = offset;
  std::uint8_t* buffer = buffer_at(offset);
  for (Frame& frame : frames_) frame.data = std::exchange(buffer, buffer + slot_bytes);
}

std::size_t RingWriter::choose_next_descriptor() {
  const auto is_busy = [this](std::size_t index) { return busy_until_[index] > read_; };
  std::size_t next = (descriptor_ - header().descriptors.data() + 1) % slots;
  if (next % busiest_descriptors == 0 && !is_busy(0)) return 0;
  // There is a free one, because there are more descriptors than frames in flight.
  for (std::size_t tried = 0; tried < slots && is_busy(next); ++tried) next = (next + 1) % slots;
  return next;
}

std::uint32_t RingWriter::describe_inline(const Frame& frame) {
  std::memcpy(descriptor_->body.data(), frame.data, Descriptor::inline_bytes);
  return is_inline | frame.size;
}

std::uint32_t RingWriter::describe_burst(std::span<const Frame> frames) {
  std::uint8_t* body = descriptor_->body.data();
  const bool is_packed = frames.back().data != frames.front().data + (frames.size() - 1) * slot_bytes;
  // Gathered first, so that the descriptor's lines are taken from the polling reader only once.
  std::array<std::uint16_t, Link::max_burst> sizes{};
  std::ranges::transform(frames, sizes.begin(), &Frame::size);
  store<std::uint32_t>(body, offset_ | (is_packed ? Descriptor::packed : 0));
  store(body + sizeof(std::uint32_t), sizes);
  return frames.size();
}

void RingWriter::send(std::size_t count) {
  if (count == 0) return;
  const std::span<const Frame> frames = std::span(frames_).first(count);
  const std::uint64_t first = std::exchange(position_, position_ + count);
  busy_until_[descriptor_ - header().descriptors.data()] = position_;
  const std::size_t next = choose_next_descriptor();
  const bool fits_inline = count == 1 && frames.front().size <= Descriptor::inline_bytes;
  const std::uint32_t length = fits_inline ? describe_inline(frames.front()) : describe_burst(frames);
  descriptor_->stamp.store(((first + 1) << position_shift) | (next << length_bits) | length, std::memory_order_release);
  descriptor_ = &header().descriptors[next];

  // Either the reader sees these frames before it sleeps, or the writer sees that it asked to be woken.
  std::atomic_signal_fence(std::memory_order_seq_cst);
  if (header().looks_again.load(std::memory_order_relaxed) == 0) std::atomic_thread_fence(std::memory_order_seq_cst);
  if (const Wake wish = header().wish.load(std::memory_order_relaxed); wish != Wake::for_none)
    wake_reader(wish, frames);

  if (next % (busiest_descriptors / 2) == busiest_descriptors / 4) learn_readers_position();
  if (fits_inline)
    frames_[1].data = frames_[0].data + slot_bytes;
  else
    move_past(frames);
}

void RingWriter::move_past(std::span<const Frame> frames) {
  const std::size_t used =
      (frames.back().data - frames.front().data + frame_offset + frames.back().size + 63) / 64 * 64;
  const std::size_t end = offset_ + used;
  may_restart_ = (bytes_since_look_ += used) >= std::min(busiest_bursts * used, busiest_bytes);
  move_buffers_to(end <= capacity * slot_bytes ? end : 0);
  // The next burst is likely to be like this one, so its cache lines are taken from the reader now, all at once. Stores
  // do that, where on AMD's Zen 3 prefetches did not.
  if (used <= frames.size() * longest_prefetched && position_ - read_ + frames.size() <= capacity) {
    volatile std::uint8_t* const lines = buffer_at(offset_);
    for (std::size_t at = 0; at < used; at += 64) lines[at] = 0;
  }
}

void RingWriter::wake_reader(Wake wish, std::span<const Frame> frames) {
  if (wish == Wake::for_one_sided && std::ranges::none_of(frames, is_one_sided)) return;
  const NoCancellation uninterrupted;
  if (header().wish.exchange(Wake::for_none) != Wake::for_none) ::send(doorbell(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

RingReader::RingReader(RingFiles files) : FrameRing(checked_memory(std::move(files.memory))) {
  doorbell_ = std::move(files.doorbell);
  if (!doorbell_) throw std::runtime_error("the peer's ring has no doorbell; run one uroce at both ends");
}

void RingReader::read_burst(std::span<Frame> into) {
  const std::uint8_t* const body = descriptor_->body.data();
  const auto offset = load<std::uint32_t>(body);
  // Whatever the writer claims, the burst lies within the buffers.
  std::uint8_t* data =
      taken_ != 0 ? next_frame_ : buffer_at(std::min<std::size_t>(offset & ~Descriptor::packed, capacity * slot_bytes));
  const std::uint8_t* sizes = body + sizeof offset + taken_ * sizeof(std::uint16_t);
  for (Frame& frame : into) {
    const std::uint32_t size = std::min<std::uint32_t>(load<std::uint16_t>(sizes), max_frame_bytes);
    __builtin_prefetch(data);
    __builtin_prefetch(data + 64);
    frame = {data, size};
    data += (offset & Descriptor::packed) != 0 ? packed_size(size) : slot_bytes;
    sizes += sizeof(std::uint16_t);
  }
  next_frame_ = data;
  taken_ += into.size();
  position_ += into.size();
}

std::span<const Frame> RingReader::receive(bool is_spinning) {
  give_back();
  std::size_t count = 0;
  while (count < frames_.size() && has_frames()) {
    const std::uint64_t stamp = descriptor_->stamp.load(std::memory_order_relaxed);
    const std::uint32_t length = stamp % is_inline;
    if ((stamp & is_inline) != 0) {
      frames_[count++] = {descriptor_->body.data(), std::min<std::uint32_t>(length, Descriptor::inline_bytes)};
      ++position_;
    } else {
      const std::size_t left = std::clamp<std::size_t>(length, taken_ + 1, frames_.size()) - taken_;
      const std::span<Frame> part = std::span(frames_).subspan(count, std::min(left, frames_.size() - count));
      read_burst(part);
      count += part.size();
      if (part.size() < left) break;
    }
    taken_ = 0;
    // A branch, so that the processor can guess the usual successor and fetch it early.
    Descriptor* const next = &header().descriptors[(stamp >> length_bits) % slots];
    if (++descriptor_ != next) [[unlikely]] {
      asm volatile("");
      descriptor_ = next;
    }
    if (is_spinning && (stamp & is_inline) != 0) break;
  }
  return std::span(frames_).first(count);
}

void RingReader::wish(Wake wake, bool looks_again) {
  if (header().looks_again.load(std::memory_order_relaxed) != int{looks_again})
    header().looks_again.store(int{looks_again}, std::memory_order_relaxed);
  if (header().wish.load(std::memory_order_relaxed) != wake) header().wish.store(wake, std::memory_order_relaxed);
  std::atomic_thread_fence(std::memory_order_seq_cst);
}

bool RingReader::silence_doorbell() {
  std::array<std::uint8_t, 256> rung;
  Received received = receive_with_files(doorbell(), rung);
  if (received.size < 0) return errno == EAGAIN;
  for (FileDescriptor& unwanted : received.files) close_in_background(std::move(unwanted));
  return received.size > 0 && received.files.empty();
}

}  // namespace uroce::shm
