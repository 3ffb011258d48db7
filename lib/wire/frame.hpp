#pragma once

#include <array>
#include <cstdint>
#include <span>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/path.hpp>

namespace uroce {

/// An Ethernet frame without its FCS, in a link's buffer.
struct Frame {
  std::uint8_t* data = nullptr;
  std::uint32_t size = 0;

  Bytes bytes() const { return {data, size}; }
};

/// Every buffer that a link lends for sending holds this much: the longest RoCE frame, with a VLAN tag.
inline constexpr std::size_t max_frame_bytes =
    wire::ethernet_bytes + wire::vlan_tag_bytes + wire::path_mtu_overhead + wire::max_path_mtu;

/// A payload that is sent from where it lies. Its frame's buffer holds what comes before and after it, with no gap, and
/// its frame's size includes it.
struct Loan {
  Bytes payload{};
  /// The frame's place in its burst.
  std::uint16_t frame = 0;
  std::uint16_t header_bytes = 0;
};

/// The loans of one burst.
struct Loans {
  /// A shorter payload is cheaper to copy.
  std::uint32_t smallest = 0;
  std::uint32_t count = 0;
  std::array<Loan, 32> list{};
};

/// Empty buffers, to be filled in order.
class FrameBurst {
 public:
  explicit FrameBurst(std::span<Frame> buffers) : buffers_(buffers) {}

  std::size_t used() const { return used_; }
  std::size_t room() const { return buffers_.size() - used_; }
  std::uint8_t* next() const { return buffers_[used_].data; }
  void commit(std::uint32_t size) { buffers_[used_++].size = size; }
  std::uint64_t bytes_from(std::size_t first) const {
    std::uint64_t bytes = 0;
    for (std::size_t i = first; i < used_; ++i) bytes += buffers_[i].size;
    return bytes;
  }

  void start_lending(Loans* loans) {
    loans_ = loans;
    if (loans != nullptr) smallest_loan_ = loans->smallest;
  }
  void stop_lending() { smallest_loan_ = UINT32_MAX; }
  bool may_lend(std::uint32_t payload_bytes) const { return payload_bytes >= smallest_loan_; }
  /// For the frame that is about to be committed, whose headers end at `header_end`.
  void lend(Bytes payload, const std::uint8_t* header_end) {
    loans_->list[loans_->count++] = {payload, static_cast<std::uint16_t>(used_),
                                     static_cast<std::uint16_t>(header_end - next())};
  }

 private:
  std::span<Frame> buffers_;
  std::size_t used_ = 0;
  std::uint32_t smallest_loan_ = UINT32_MAX;
  Loans* loans_ = nullptr;
};

}  // namespace uroce
