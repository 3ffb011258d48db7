#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/icrc.hpp>
#include <uroce/wire/path.hpp>

namespace uroce {

/// An Ethernet frame without its FCS, in a link's buffer.
struct Frame {
  std::uint8_t* data = nullptr;
  std::uint32_t size = 0;

  Bytes bytes() const { return {data, size}; }
};

/// Every buffer that a link provides for sending holds this much: the longest RoCE frame, with a VLAN tag.
inline constexpr std::size_t max_frame_bytes =
    wire::ethernet_bytes + wire::vlan_tag_bytes + wire::path_mtu_overhead + wire::max_path_mtu;

/// From one packed frame's start to the next's. A payload that was aligned for a vector stays so.
constexpr std::size_t packed_size(std::size_t frame_bytes) { return (frame_bytes + 31) / 32 * 32; }

/// A payload that the NIC reads from registered memory. Its frame's buffer holds what comes before and after it, with
/// no gap, and its frame's size includes it.
struct ZeroCopyPayload {
  Bytes payload{};
  /// The frame's place in its burst.
  std::uint16_t frame = 0;
  std::uint16_t header_bytes = 0;
};

/// The zero-copy payloads of one burst.
struct ZeroCopyList {
  /// A shorter payload is cheaper to copy.
  std::uint32_t smallest = 0;
  std::uint32_t count = 0;
  std::array<ZeroCopyPayload, 32> list{};
};

/// Empty buffers, to be filled in order.
class FrameBurst {
 public:
  /// With `packs`, each buffer is moved up to the frame before it. See `Link::takes_packed_frames`.
  explicit FrameBurst(std::span<Frame> buffers, bool packs = false)
      : buffers_(buffers), packed_count_(packs ? buffers.size() : 0) {}

  std::size_t used() const { return used_; }
  std::size_t room() const { return buffers_.size() - used_; }
  std::uint8_t* next() const { return buffers_[used_].data; }
  void commit(std::uint32_t size) {
    Frame* const frame = &buffers_[used_++];
    frame->size = size;
    bytes_ += size;
    if (used_ < packed_count_) frame[1].data = frame->data + packed_size(size);
  }
  /// Commits `count` frames of one size, and returns them to be built.
  std::span<Frame> commit_run(std::size_t count, std::uint32_t size) {
    const std::span<Frame> frames = buffers_.subspan(used_, count);
    used_ += count;
    bytes_ += count * size;
    if (packed_count_ == 0) {
      for (Frame& frame : frames) frame.size = size;
      return frames;
    }
    std::uint8_t* buffer = frames.front().data;
    for (Frame& frame : frames) frame = {std::exchange(buffer, buffer + packed_size(size)), size};
    if (used_ < packed_count_) buffers_[used_].data = buffer;
    return frames;
  }
  std::size_t bytes() const { return bytes_; }

  /// The frames are then not whole until `pending.store_all()`.
  void defer_icrcs(wire::PendingIcrcs& pending) { pending_icrcs_ = &pending; }
  wire::PendingIcrcs* pending_icrcs() const { return pending_icrcs_; }

  /// For a simulation in which nothing reads them: frames get their size and headers, and no payload or ICRC.
  void omit_payloads() {
    omits_payloads_ = true;
    pending_icrcs_ = nullptr;
  }
  bool omits_payloads() const { return omits_payloads_; }

  void enable_zero_copy(ZeroCopyList* pieces) {
    zero_copy_list_ = pieces;
    if (pieces != nullptr) min_zero_copy_bytes_ = pieces->smallest;
  }
  void disable_zero_copy() { min_zero_copy_bytes_ = UINT32_MAX; }
  bool allows_zero_copy(std::uint32_t payload_bytes) const { return payload_bytes >= min_zero_copy_bytes_; }
  /// For the frame that is about to be committed, whose headers end at `header_end`.
  void add_zero_copy(Bytes payload, const std::uint8_t* header_end) {
    zero_copy_list_->list[zero_copy_list_->count++] = {payload, static_cast<std::uint16_t>(used_),
                                                       static_cast<std::uint16_t>(header_end - next())};
  }

 private:
  std::span<Frame> buffers_;
  std::size_t packed_count_;
  std::size_t used_ = 0;
  std::size_t bytes_ = 0;
  std::uint32_t min_zero_copy_bytes_ = UINT32_MAX;
  bool omits_payloads_ = false;
  ZeroCopyList* zero_copy_list_ = nullptr;
  wire::PendingIcrcs* pending_icrcs_ = nullptr;
};

}  // namespace uroce
