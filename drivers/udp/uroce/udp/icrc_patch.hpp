#pragma once

#include <cstdint>
#include <optional>

#include <uroce/wire/frame.hpp>

// The ICRC covers the IPv4 ID and the UDP source port, which on a socket are the kernel's. A CRC is linear, so what a
// change in one of those fields does to it can be computed without reading the packet.
namespace uroce::udp {

/// What XORing a 16-bit field with `change` does to the ICRC. `distance` runs from the field's start to the ICRC, and
/// is a multiple of 4, up to `max_frame_bytes`.
std::uint32_t icrc_change_for(std::uint16_t change, std::size_t distance);
/// The reverse. Nothing if no change in that field explains `icrc_change`.
std::optional<std::uint16_t> field_change_for(std::uint32_t icrc_change, std::size_t distance);

/// `icrc_change_for`, for a caller that mostly asks the same again.
class LastIcrcChange {
 public:
  std::uint32_t get(std::uint16_t change, std::size_t distance) {
    if (change != change_ || distance != distance_) result_ = icrc_change_for(change_ = change, distance_ = distance);
    return result_;
  }

 private:
  std::uint16_t change_ = 0;
  std::uint16_t distance_ = 0;
  std::uint32_t result_ = 0;
};

}  // namespace uroce::udp
