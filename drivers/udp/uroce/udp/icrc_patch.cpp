#include "icrc_patch.hpp"

#include <array>

namespace uroce::udp {
namespace {

// Polynomials are held as CRC-32 holds them, with x^0 in the top bit.
constexpr std::uint32_t polynomial = 0xEDB88320;
constexpr std::uint32_t one = 1U << 31;

constexpr std::uint32_t times_x(std::uint32_t value) { return (value >> 1) ^ (polynomial & -(value & 1)); }
constexpr std::uint32_t over_x(std::uint32_t value) {
  return (value & one) != 0 ? ((value ^ polynomial) << 1) | 1 : value << 1;
}

/// The low `bits` of `factor` hold a polynomial of that many terms, with the highest in bit 0.
constexpr std::uint32_t multiply(std::uint32_t factor, int bits, std::uint32_t by) {
  std::uint32_t product = 0;
  for (int bit = 0; bit < bits; ++bit) product = times_x(product) ^ (by & -(factor >> bit & 1));
  return product;
}

/// Entry n is x^(32n + 16), or its inverse: what the CRC multiplies a field by that starts n words before the end.
constexpr auto powers_by(std::uint32_t (*step)(std::uint32_t)) {
  std::array<std::uint32_t, max_frame_bytes / 4 + 1> powers{};
  std::uint32_t power = one;
  for (int bit = 0; bit < 16; ++bit) power = step(power);
  for (std::uint32_t& entry : powers) {
    entry = power;
    for (int bit = 0; bit < 32; ++bit) power = step(power);
  }
  return powers;
}

constexpr auto powers = powers_by(times_x);
constexpr auto inverse_powers = powers_by(over_x);

}  // namespace

std::uint32_t icrc_change_for(std::uint16_t change, std::size_t distance) {
  const std::uint32_t power = powers[distance / 4];
  return change <= 0xFF ? multiply(change, 8, power) : multiply(__builtin_bswap16(change), 16, power);
}

std::optional<std::uint16_t> field_change_for(std::uint32_t icrc_change, std::size_t distance) {
  const std::uint32_t change = multiply(icrc_change, 32, inverse_powers[distance / 4]);
  if ((change & 0xFFFF) != 0) return std::nullopt;
  return __builtin_bswap16(change >> 16);
}

}  // namespace uroce::udp
