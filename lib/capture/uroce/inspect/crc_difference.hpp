#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

// A CRC is linear. So the XOR of the CRCs of two messages of one length depends only on the XOR of the messages, and
// can be run backwards: rewound by n bytes, it is the XOR, least significant byte first, of the four bytes that start n
// from the end, provided that the messages differ nowhere else.
namespace uroce::inspect::crc_difference {

inline constexpr std::uint32_t polynomial = 0xEDB88320;

inline constexpr std::array<std::uint32_t, 256> rewound_top_bytes = [] {
  std::array<std::uint32_t, 256> table{};
  for (std::uint32_t top = 0; top < table.size(); ++top) {
    std::uint32_t value = top << 24;
    for (int bit = 0; bit < 8; ++bit) value = (value >> 31) != 0 ? ((value ^ polynomial) << 1) | 1 : value << 1;
    table[top] = value;
  }
  return table;
}();

constexpr std::uint32_t rewind_byte(std::uint32_t difference) {
  return (difference << 8) ^ rewound_top_bytes[difference >> 24];
}

/// Of polynomials whose top bit is the constant term, modulo the CRC's.
constexpr std::uint32_t multiply(std::uint32_t left, std::uint32_t right) {
  std::uint32_t product = 0;
  for (; left != 0; left <<= 1) {
    product ^= right & -(left >> 31);
    right = (right >> 1) ^ (polynomial & -(right & 1));
  }
  return product;
}

/// For fewer than 2^17 bytes, which any IP packet is.
inline std::uint32_t rewind(std::uint32_t difference, std::size_t bytes) {
  // The factors that rewind by 0 to 511 bytes, and by multiples of 512.
  static const auto factors = [] {
    std::array<std::array<std::uint32_t, 512>, 2> table{};
    std::uint32_t step = rewind_byte(1U << 31);
    for (auto& row : table) {
      row[0] = 1U << 31;
      for (std::size_t i = 1; i < row.size(); ++i) row[i] = multiply(row[i - 1], step);
      step = multiply(row.back(), step);
    }
    return table;
  }();
  return multiply(factors[1].at(bytes / 512), multiply(factors[0][bytes % 512], difference));
}

}  // namespace uroce::inspect::crc_difference
