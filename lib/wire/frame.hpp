#pragma once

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

/// Empty buffers, to be filled in order.
class FrameBurst {
 public:
  explicit FrameBurst(std::span<Frame> buffers) : buffers_(buffers) {}

  std::size_t used() const { return used_; }
  std::size_t room() const { return buffers_.size() - used_; }
  std::uint8_t* next() const { return buffers_[used_].data; }
  void commit(std::uint32_t size) { buffers_[used_++].size = size; }

 private:
  std::span<Frame> buffers_;
  std::size_t used_ = 0;
};

}  // namespace uroce
