#pragma once

#include <array>
#include <atomic>

#include <uroce/base/mapping.hpp>
#include <uroce/link/link.hpp>

// A one-way ring of frames between two processes, which are built and read in place. Neither end trusts what the other
// has written there: the worst that it can do is to lose or spoil frames.
//
// Each burst has a descriptor, which the reader polls. A burst of one short frame lies inside its descriptor, so that
// it costs the reader one cache miss and not two in turn. The writer goes back to the first descriptor and the first
// buffer whenever they are free, so a ring takes only as much memory as it has had in flight.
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
  /// The most frames in flight. The other slots allow for those that are skipped where a burst would not fit.
  static constexpr std::uint32_t capacity = slots - Link::max_burst;

  struct alignas(128) Descriptor {
    static constexpr std::size_t inline_bytes = 120;
    /// Marks a burst's offset if each frame lies right behind the one before it, and not a whole slot further.
    static constexpr std::uint32_t packed = 1;

    /// Written last. From the top: the frames sent before plus one, the next descriptor's index, and a `length`.
    std::atomic<std::uint64_t> stamp;
    /// The frame itself, or the first frame's offset in 32 bits and then each frame's size in 16.
    std::array<std::uint8_t, inline_bytes> body;
  };

  struct Header {
    /// The frames that the reader has finished with.
    alignas(128) std::atomic<std::uint64_t> read;
    /// The reader has made a ring for the other direction, which may still be on its way.
    std::atomic<std::uint8_t> has_return_ring;
    alignas(128) std::atomic<Wake> wish;
    /// See `RingReader::wish`.
    std::atomic<std::uint8_t> looks_again;
    std::array<Descriptor, slots> descriptors;
    /// The writer's own, for what the reader may want to know at any time.
    std::array<std::uint8_t, 1024> memo;
  };

  /// An odd number of cache lines, so that the slots' first lines spread over the cache.
  static constexpr std::size_t slot_bytes = 67 * 64;
  /// Aligns the payload of an IPv4 packet that has only a BTH.
  static constexpr std::size_t frame_offset = 10;
  /// It is part of the size, which the reader checks.
  static constexpr std::size_t layout_version = 2;
  static constexpr std::size_t bytes = sizeof(Header) + slots * slot_bytes + layout_version;
  static_assert(frame_offset + packed_size(max_frame_bytes) <= slot_bytes);

  int doorbell() const { return doorbell_.get(); }
  std::uint8_t* memo() const { return header().memo.data(); }

 protected:
  static constexpr int length_bits = 8;
  static constexpr int position_shift = length_bits + 9;
  /// In a stamp's length: the rest is the size of a frame in the descriptor, and not a number of frames.
  static constexpr std::uint32_t is_inline = 0x80;

  explicit FrameRing(const FileDescriptor& memory) : mapping_(memory, bytes) {}

  Header& header() const { return *reinterpret_cast<Header*>(mapping_.data()); }
  std::uint8_t* buffer_at(std::size_t offset) const { return mapping_.data() + sizeof(Header) + frame_offset + offset; }

  Mapping mapping_;
  /// The frames so far.
  std::uint64_t position_ = 0;
  Descriptor* descriptor_ = header().descriptors.data();
  FileDescriptor doorbell_;
  std::array<Frame, Link::max_burst> frames_{};
};

class RingWriter : public FrameRing {
 public:
  /// Makes a ring, and leaves its reader's end in `for_reader`.
  explicit RingWriter(RingFiles& for_reader);

  std::span<Frame> reserve() {
    if (position_ - read_ > capacity - Link::max_burst || may_restart_) look_for_room();
    return std::span(frames_).first(std::min<std::size_t>(capacity - (position_ - read_), Link::max_burst));
  }
  void send(std::size_t count);

  /// The time before which the reader has finished with all that was sent. It may lag by one call.
  Time read_until(Time now);
  bool awaits_return_ring() const { return header().has_return_ring.load(std::memory_order_relaxed) != 0; }

 private:
  void learn_readers_position();
  [[gnu::noinline]] void look_for_room();
  std::size_t choose_next_descriptor();
  /// Each returns the stamp's length.
  std::uint32_t describe_inline(const Frame& frame);
  [[gnu::noinline]] std::uint32_t describe_burst(std::span<const Frame> frames);
  void move_buffers_to(std::size_t offset);
  [[gnu::noinline]] void move_past(std::span<const Frame> frames);
  [[gnu::noinline]] void wake_reader(Wake wish, std::span<const Frame> frames);

  /// As last seen.
  std::uint64_t read_ = 0;
  std::size_t offset_ = 0;
  std::size_t bytes_since_look_ = 0;
  /// It is time to look whether the ring is empty, which costs a cache miss.
  bool may_restart_ = false;
  /// When the reader reaches the marked position, it has read all that was sent before the marked time.
  std::uint64_t marked_position_ = 0;
  Time marked_time_ = Time::min();
  Time read_until_ = Time::min();
  /// The position at which each descriptor is free again.
  std::array<std::uint64_t, slots> busy_until_{};
};

class RingReader : public FrameRing {
 public:
  /// Throws std::runtime_error unless the memory is a ring that cannot shrink.
  explicit RingReader(RingFiles files);

  /// Gives the last call's frames back to the writer. A reader that `is_spinning` probably awaits a lone frame, and
  /// gets it without a look at the next descriptor, which would be one more cache miss.
  std::span<const Frame> receive(bool is_spinning = false);
  /// Gives them back without taking more.
  void give_back() {
    if (given_back_ != position_) header().read.store(given_back_ = position_, std::memory_order_release);
  }
  void announce_return_ring() { header().has_return_ring.store(1, std::memory_order_relaxed); }
  bool has_frames() const {
    // A frame in the descriptor reaches into its second cache line, which is then fetched alongside the first.
    __builtin_prefetch(&descriptor_->body.back());
    return is_next(descriptor_->stamp.load(std::memory_order_acquire));
  }
  /// Whether `receive` has anything to do.
  bool needs_polling() const { return given_back_ != position_ || has_frames(); }

  /// Asks for the doorbell to ring once. Frames that came before do not ring it, so check `has_frames` afterwards.
  ///
  /// A reader that `looks_again` soon in any case spares the writer a fence for each burst. A frame that is sent just
  /// as the wish changes may then not ring, and nor may one that is sent just as `looks_again` ends.
  void wish(Wake wake, bool looks_again = false);
  /// False once the writer has gone, or has sent what no writer would.
  bool silence_doorbell();
  /// The ring can still be polled without it.
  FileDescriptor take_doorbell() { return std::move(doorbell_); }

 private:
  bool is_next(std::uint64_t stamp) const {
    return (stamp ^ ((position_ - taken_ + 1) << position_shift)) >> position_shift == 0;
  }
  [[gnu::noinline]] void read_burst(std::span<Frame> into);

  std::uint64_t given_back_ = 0;
  /// How many frames of the current descriptor have been received, and where its next one lies.
  std::size_t taken_ = 0;
  std::uint8_t* next_frame_ = nullptr;
};

}  // namespace uroce::shm
