#include "icrc.hpp"

#include <isa-l/crc.h>

#include <algorithm>
#include <array>

namespace uroce::wire {
namespace {

/// The CRC-32 of the eight 0xFF bytes that stand in for InfiniBand's local route header.
constexpr std::uint32_t crc_of_prefix = ~0xDEBB20E3;

constexpr std::size_t mask_bytes = 64;
using Mask = std::array<std::uint8_t, mask_bytes>;

/// Ones over each field that a switch or router may change.
constexpr Mask make_mask(Encapsulation encapsulation) {
  Mask mask{};
  const std::size_t bth = bth_offset(encapsulation);
  if (encapsulation == Encapsulation::ipv4) {
    mask[1] = mask[8] = mask[10] = mask[11] = 0xFF;
  } else {
    mask[0] = 0x0F;
    mask[1] = mask[2] = mask[3] = mask[7] = 0xFF;
  }
  if (encapsulation != Encapsulation::grh) mask[bth - 2] = mask[bth - 1] = 0xFF;
  mask[bth + 4] = 0xFF;
  return mask;
}

alignas(64) constexpr std::array masks{make_mask(Encapsulation::ipv4), make_mask(Encapsulation::ipv6),
                                       make_mask(Encapsulation::grh)};

/// In pieces of a fixed size, because GCC turns a copy that it knows to be short into a slow `rep movs`.
void copy_short(std::uint8_t* to, Bytes from) {
  constexpr std::size_t piece = 32;
  if (from.size() < piece) [[unlikely]] {
    std::ranges::copy(from, to);
    return;
  }
  const std::size_t last = from.size() - piece;
  std::memcpy(to + last, &from[last], piece);
  for (std::size_t at = 0; at < 3 * piece; at += piece)
    if (at < last) std::memcpy(to + at, &from[at], piece);
}

}  // namespace

std::uint32_t icrc_of_masked(Bytes covered) { return crc32_gzip_refl(crc_of_prefix, covered.data(), covered.size()); }

std::uint32_t extend_icrc(std::uint32_t so_far, Bytes more) {
  return crc32_gzip_refl(so_far, more.data(), more.size());
}

std::uint32_t compute_icrc(Bytes covered, Encapsulation encapsulation) {
  // The frame may be another process's memory, so the masking is done on a copy. A short packet is copied whole,
  // because that is cheaper than a second CRC call.
  alignas(64) std::array<std::uint8_t, 2 * mask_bytes> head;
  const std::size_t head_bytes = covered.size() <= head.size() ? covered.size() : mask_bytes;
  if (head_bytes < mask_bytes) std::memset(head.data(), 0, mask_bytes);
  copy_short(head.data(), covered.first(head_bytes));
  const Mask& mask = masks[static_cast<std::size_t>(encapsulation)];
  for (std::size_t i = 0; i < mask_bytes; ++i) head[i] |= mask[i];

  const std::uint32_t crc = icrc_of_masked({head.data(), head_bytes});
  return head_bytes == covered.size() ? crc : crc32_gzip_refl(crc, &covered[head_bytes], covered.size() - head_bytes);
}

}  // namespace uroce::wire
