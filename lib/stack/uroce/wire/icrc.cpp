#include "icrc.hpp"

#include <isa-l/crc.h>

namespace uroce::wire {
namespace {

/// The CRC-32 of the eight 0xFF bytes that stand in for InfiniBand's local route header.
constexpr std::uint32_t crc_of_prefix = ~0xDEBB20E3;

constexpr IcrcMask make_mask(Encapsulation encapsulation) {
  IcrcMask mask{};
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

}  // namespace

alignas(64) constinit const std::array<IcrcMask, 3> icrc_masks{
    make_mask(Encapsulation::ipv4), make_mask(Encapsulation::ipv6), make_mask(Encapsulation::grh)};

std::uint32_t icrc_of_masked(Bytes covered) { return crc32_gzip_refl(crc_of_prefix, covered.data(), covered.size()); }

std::uint32_t extend_icrc(std::uint32_t so_far, Bytes more) {
  return crc32_gzip_refl(so_far, more.data(), more.size());
}

}  // namespace uroce::wire
