#pragma once

#include <atomic>
#include <vector>

#include <uroce/base/mapping.hpp>
#include <uroce/link/link.hpp>

// A one-way ring of frames between two processes, which are built and read in place. Neither end trusts what the other
// has written there: the worst that it can do is to lose or spoil frames.
namespace uroce::shm {

/// Which frames a reader wants to be woken for.
enum class Wake : std::uint8_t {
  for_none,
  /// WRITEs, READs and atomics: a program that is their target makes no call that would poll.
  for_one_sided,
  for_any,
};

/// What the writer hands to the reader.
struct RingFiles {
  /// A memfd whose size is sealed.
  FileDescriptor memory;
  /// A socket, and not an eventfd, because only there can one end refuse to block whatever the other does.
  FileDescriptor doorbell;
};

/// Whether it is a memfd of a ring's size, and sealed.
bool is_ring_memory(const FileDescriptor& memory);

class FrameRing : Pinned {
 public:
  static constexpr std::uint32_t slots = 512;
  /// A slot may hold packed frames for up to a burst after its own has been given back.
  static constexpr std::uint32_t capacity = slots - Link::max_burst;

  /// Marks a frame that lies right behind the one before it, and not in its own slot.
  static constexpr std::uint32_t packed = 0x8000;

  struct Header {
    alignas(128) std::atomic<std::uint32_t> read;
    alignas(128) std::atomic<Wake> wish;
    /// A frame's size and `packed`, with the writer's lap around the ring above them.
    alignas(128) std::array<std::atomic<std::uint32_t>, slots> descriptors;
  };

  /// An odd number of cache lines, so that the slots' first lines spread over the cache.
  static constexpr std::size_t slot_bytes = 67 * 64;
  /// Aligns the payload of an IPv4 packet that has only a BTH.
  static constexpr std::size_t frame_offset = 10;
  /// It is part of the size, which the reader checks.
  static constexpr std::size_t layout_version = 1;
  static constexpr std::size_t bytes = sizeof(Header) + slots * slot_bytes + layout_version;
  static_assert(frame_offset + packed_size(max_frame_bytes) <= slot_bytes);

  int doorbell() const { return doorbell_.get(); }

 protected:
  explicit FrameRing(const FileDescriptor& memory);

  static std::uint32_t lap_of(std::uint32_t position) { return (position / slots + 1) << 16; }
  Header& header() const { return *reinterpret_cast<Header*>(mapping_.data()); }
  std::uint8_t* slot_at(std::uint32_t position) const {
    return mapping_.data() + sizeof(Header) + position % slots * slot_bytes + frame_offset;
  }
  /// The frames from the current position, up to where the ring wraps.
  std::span<Frame> next_frames(std::size_t most) {
    const std::size_t first = position_ % slots;
    return {&frames_[first], std::min(most, slots - first)};
  }

  FileDescriptor doorbell_;
  std::uint32_t position_ = 0;

 private:
  Mapping mapping_;
  std::vector<Frame> frames_;
};

class RingWriter : public FrameRing {
 public:
  /// Makes a ring, and leaves its reader's end in `for_reader`.
  explicit RingWriter(RingFiles& for_reader);

  std::span<Frame> reserve();
  void send(std::size_t count);

 private:
  void wake_reader(Wake wish, std::span<const Frame> frames);

  std::uint32_t limit_ = capacity;
};

class RingReader : public FrameRing {
 public:
  /// Throws std::runtime_error unless the memory is a ring that cannot shrink.
  explicit RingReader(RingFiles files);

  /// Gives the last call's frames back to the writer.
  std::span<const Frame> receive();
  bool has_frames() const {
    return (header().descriptors[position_ % slots].load(std::memory_order_acquire) & 0xFFFF0000) == lap_of(position_);
  }

  /// Asks for the doorbell to ring once. Frames that came before do not ring it, so check `has_frames` afterwards.
  void wish(Wake wake);
  /// False once the writer has gone, or has sent what no writer would.
  bool silence_doorbell();
  /// The ring can still be polled without it.
  FileDescriptor take_doorbell() { return std::move(doorbell_); }

 private:
  std::uint32_t given_back_ = 0;
  std::uint8_t* after_last_frame_ = slot_at(0);
};

}  // namespace uroce::shm
