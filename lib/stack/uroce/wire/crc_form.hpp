#pragma once

#include <array>
#include <cstdint>
#include <span>
#include <string_view>

#include <uroce/base/bytes.hpp>

namespace uroce {
struct Frame;
}

namespace uroce::wire {

/// Ones over each field that a switch or router may change, which all lie in the first 64 bytes.
using IcrcMask = std::array<std::uint8_t, 320>;

namespace crc {
inline constexpr std::size_t shortest_copy = 256;
inline constexpr std::size_t longest_copy = 4096;
inline constexpr std::size_t tail_unit = 16;
inline constexpr std::size_t longest_tail = 160;
}  // namespace crc

/// The ICRC in one instruction set. Headers are at least 40 bytes long.
struct CrcForm {
  std::string_view name;
  bool (*is_supported)();
  std::uint32_t (*compute)(Bytes covered, const IcrcMask& mask);
  /// Copies the payload to where the headers end, in the same pass. `can_copy` must allow its size. Meanwhile it
  /// prefetches as many bytes from `next_payload`, unless that is null.
  std::uint32_t (*copy)(MutableBytes headers, Bytes payload, const IcrcMask& mask, const std::uint8_t* next_payload);
  /// For each frame, what the `size` bytes from `offset` on add to a CRC that ends with them. `size` is a multiple of
  /// `crc::tail_unit`. A CRC is linear, so frames that differ only there have ICRCs that differ as these sums do.
  void (*sum_tails)(const Frame* frames, std::size_t count, std::size_t offset, std::size_t size, std::uint32_t* sums);

  static constexpr bool can_copy(std::size_t size) {
    return size >= crc::shortest_copy && size <= crc::longest_copy && size % 4 == 0;
  }
};

/// The fastest comes first. The last runs anywhere.
std::span<const CrcForm> crc_forms();

/// The first that this processor supports, once the program has started.
extern CrcForm chosen_crc_form;

}  // namespace uroce::wire
