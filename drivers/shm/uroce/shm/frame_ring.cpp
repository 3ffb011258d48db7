#include "frame_ring.hpp"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

#include <uroce/wire/packet.hpp>

#include "passed_files.hpp"

namespace uroce::shm {
namespace {

constexpr int size_seals = F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL;
/// The processor streams longer frames in by itself.
constexpr std::uint32_t longest_prefetched = 512;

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
  wire::Packet packet;
  if (wire::parse_frame(frame.bytes(), packet)) return false;
  const wire::OpcodeInfo& info = packet.headers.info();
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

FrameRing::FrameRing(const FileDescriptor& memory) : mapping_(memory, bytes), frames_(slots) {
  for (std::uint32_t slot = 0; slot < slots; ++slot) frames_[slot].data = slot_at(slot);
}

RingWriter::RingWriter(RingFiles& for_reader) : FrameRing(make_memory(for_reader.memory)) {
  std::array<int, 2> ends{};
  if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends.data()) != 0) throw_errno("cannot make a doorbell");
  doorbell_ = FileDescriptor(ends[0]);
  // Otherwise the reader could send descriptors to this end, and closing them could block.
  shutdown(doorbell(), SHUT_RD);
  for_reader.doorbell = FileDescriptor(ends[1]);
}

std::span<Frame> RingWriter::reserve() {
  if (limit_ - position_ < Link::max_burst)
    limit_ = position_ + capacity - std::min(position_ - header().read.load(std::memory_order_acquire), capacity);
  return next_frames(std::min<std::size_t>(limit_ - position_, Link::max_burst));
}

void RingWriter::send(std::size_t count) {
  if (count == 0) return;
  const std::span<const Frame> frames = next_frames(count);
  const std::uint32_t lap = lap_of(position_);
  std::atomic<std::uint32_t>* descriptor = &header().descriptors[position_ % slots];
  const std::uint8_t* slot = slot_at(position_);
  for (const Frame& frame : frames) {
    descriptor++->store(lap | frame.size | (frame.data != slot ? packed : 0), std::memory_order_release);
    slot += slot_bytes;
  }
  // Either the reader sees these frames before it sleeps, or the writer sees that it asked to be woken.
  std::atomic_thread_fence(std::memory_order_seq_cst);
  if (const Wake wish = header().wish.load(std::memory_order_relaxed); wish != Wake::for_none)
    wake_reader(wish, frames);

  const std::size_t used = frames.back().data + frames.back().size - frames.front().data;
  const bool were_short = used <= count * longest_prefetched;
  std::uint8_t* unpacked = slot_at(position_);
  for (Frame& frame : next_frames(count + 1)) frame.data = std::exchange(unpacked, unpacked + slot_bytes);
  position_ += count;
  // The next burst is likely to be like this one, so its cache lines are taken from the reader now, all at once. Stores
  // do that, where on AMD's Zen 3 prefetches did not.
  if (were_short && limit_ - position_ >= count && next_frames(count).size() == count) {
    volatile std::uint8_t* const lines = slot_at(position_) - frame_offset;
    for (std::size_t at = 0; at < frame_offset + used; at += 64) lines[at] = 0;
  }
}

void RingWriter::wake_reader(Wake wish, std::span<const Frame> frames) {
  if (wish == Wake::for_one_sided && std::ranges::none_of(frames, is_one_sided)) return;
  if (header().wish.exchange(Wake::for_none) != Wake::for_none) ::send(doorbell(), "", 1, MSG_DONTWAIT | MSG_NOSIGNAL);
}

RingReader::RingReader(RingFiles files) : FrameRing(checked_memory(std::move(files.memory))) {
  doorbell_ = std::move(files.doorbell);
  if (!doorbell_) throw std::runtime_error("the peer's ring has no doorbell; run one uroce at both ends");
}

std::span<const Frame> RingReader::receive() {
  if (given_back_ != position_) header().read.store(given_back_ = position_, std::memory_order_release);
  const std::span<Frame> frames = next_frames(Link::max_burst);
  const std::uint32_t lap = lap_of(position_);
  const std::atomic<std::uint32_t>* descriptors = &header().descriptors[position_ % slots];
  std::uint8_t* slot = slot_at(position_);
  std::uint8_t* after_last = after_last_frame_;
  std::size_t count = 0;
  for (; count < frames.size(); ++count) {
    const std::uint32_t descriptor = descriptors[count].load(std::memory_order_acquire) ^ lap;
    if (descriptor > 0xFFFF) break;
    // Whatever the writer claims, no frame starts beyond its own slot.
    std::uint8_t* const data = (descriptor & packed) != 0 ? std::min(after_last, slot) : slot;
    frames[count] = {data, std::min<std::uint32_t>(descriptor & ~packed, max_frame_bytes)};
    __builtin_prefetch(data);
    __builtin_prefetch(data + 64);
    after_last = data + packed_size(frames[count].size);
    slot += slot_bytes;
  }
  after_last_frame_ = after_last;
  position_ += count;
  return frames.first(count);
}

void RingReader::wish(Wake wake) {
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
