#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>

#include <uroce/wire/frame.hpp>

// The ICRC by carry-less multiplication, for vectors of any width.
//
// A CRC is linear: it is the sum of the message's 8-byte words, each times x to the power of the bits that follow it,
// modulo the polynomial. A short packet takes one independent product for each word. A long one is first folded onto
// four vectors. `Lanes` is a vector of 16-byte lanes (crc_x86.hpp). It is never passed by value, because how that is
// done depends on the instruction set that each function was compiled for.
namespace uroce::wire::crc {

/// As in all of these numbers, the lowest bit is the highest power.
inline constexpr std::uint32_t polynomial = 0xEDB88320;

constexpr std::uint32_t times_x(std::uint32_t value, std::size_t power) {
  for (; power > 0; --power) value = (value >> 1) ^ ((value & 1) != 0 ? polynomial : 0);
  return value;
}
constexpr std::uint32_t x_to_the(std::size_t power) { return times_x(0x80000000, power); }

inline constexpr std::size_t widest_vector = 64;
inline constexpr std::size_t vectors_per_block = 4;

/// The factors of the words of the last two blocks, in the words' order, for each remainder of the size by 8.
inline constexpr std::size_t weighted_words = 2 * vectors_per_block * widest_vector / 8;
alignas(64) inline constexpr auto word_weights = [] {
  std::array<std::array<std::uint64_t, weighted_words>, 8> weights{};
  // 32 for the CRC's own width, less one because the product of two reflected numbers comes out one place high.
  std::uint32_t weight = x_to_the(31);
  for (std::size_t following = 0; following < 8 * weighted_words; ++following, weight = times_x(weight, 8))
    weights[following % 8][weighted_words - 1 - following / 8] = weight;
  return weights;
}();

/// For the words that start this many bytes before the end, which must be at least 8.
inline const std::uint8_t* weights_from(std::size_t bytes) {
  return reinterpret_cast<const std::uint8_t*>(&word_weights[bytes % 8][weighted_words - bytes / 8]);
}

/// What moves a CRC past 4, 8, 12 and so on more bytes.
inline constexpr auto payload_weights = [] {
  std::array<std::uint32_t, longest_copy / 4> weights{0xDB710641};  // x to the -1
  for (std::size_t i = 1; i < weights.size(); ++i) weights[i] = times_x(weights[i - 1], 32);
  return weights;
}();

/// A vector read from `widest_vector - width + n` keeps only its last n bytes.
alignas(64) inline constexpr auto tail_mask = [] {
  std::array<std::uint8_t, 2 * widest_vector> mask{};
  std::fill(mask.begin() + widest_vector, mask.end(), 0xFF);
  return mask;
}();

/// The register after the eight 0xFF bytes that stand in for InfiniBand's local route header.
alignas(64) inline constexpr std::array<std::uint8_t, widest_vector> initial_state{0xE3, 0x20, 0xBB, 0xDE};

/// Reads a packet's first block as the ICRC sees it.
struct MaskedReader {
  const std::uint8_t* bytes;
  const IcrcMask& mask;

  [[gnu::always_inline]] void read(auto& vector, std::size_t at) const {
    vector.load(bytes + at);
    vector.set_bits(&mask[at]);
  }
};

struct PlainReader {
  const std::uint8_t* bytes;

  [[gnu::always_inline]] void read(auto& vector, std::size_t at) const { vector.load(bytes + at); }
};

/// The CRC is of what was stored, even if another thread is changing the source.
struct CopyingReader {
  const std::uint8_t* bytes;
  std::uint8_t* copy;

  [[gnu::always_inline]] void read(auto& vector, std::size_t at) const {
    vector.load(bytes + at);
    vector.store(copy + at);
  }
};

/// Asks for one cache line of the next payload for each that it copies. Asking for all at once would stall.
struct PrefetchingReader {
  CopyingReader reader;
  const std::uint8_t* next_payload;

  [[gnu::always_inline]] void read(auto& vector, std::size_t at) const {
    if (at % 64 < sizeof vector) __builtin_prefetch(next_payload + at);
    reader.read(vector, at);
  }
};

/// Starts a sum with the bytes beyond the last whole vector. They are read first, with some that are read again later.
template <typename Lanes>
[[gnu::always_inline]] inline void sum_tail(Lanes& sum, const auto& reader, std::size_t size) {
  sum.clear();
  if (size % Lanes::bytes == 0) return;
  Lanes tail;
  reader.read(tail, size - Lanes::bytes);
  tail.keep_bits(&tail_mask[widest_vector - Lanes::bytes + size % Lanes::bytes]);
  sum.add_products(tail, weights_from(Lanes::bytes));
}

/// Adds the whole vectors from `at` on, which must be within a block of the end.
template <typename Lanes>
[[gnu::always_inline]] inline void add_vectors(Lanes& sum, const auto& reader, std::size_t at, std::size_t size) {
  if (at + Lanes::bytes > size) return;
  const std::uint8_t* weights = weights_from(size - at);
  for (; at + Lanes::bytes <= size; at += Lanes::bytes, weights += Lanes::bytes) {
    Lanes vector;
    reader.read(vector, at);
    sum.add_products(vector, weights);
  }
}

/// Adds all whole vectors, given those of the first block.
template <typename Lanes>
[[gnu::always_inline]] inline void add_blocks(Lanes& sum, std::array<Lanes, vectors_per_block>& folded,
                                              const auto& reader, std::size_t size) {
  constexpr std::size_t block = vectors_per_block * Lanes::bytes;
  constexpr std::uint64_t first_factor = x_to_the(8 * block + 31);
  constexpr std::uint64_t second_factor = x_to_the(8 * block - 33);
  Lanes factors;
  factors.fill(first_factor, second_factor);
  std::size_t at = block;
  for (; at + block <= size; at += block) {
#pragma GCC unroll 4
    for (std::size_t i = 0; i < vectors_per_block; ++i) {
      Lanes next;
      reader.read(next, at + i * Lanes::bytes);
      folded[i].fold(factors, next);
    }
  }
  const std::uint8_t* weights = weights_from(size - at + block);
#pragma GCC unroll 4
  for (std::size_t i = 0; i < vectors_per_block; ++i) sum.add_products(folded[i], weights + i * Lanes::bytes);
  add_vectors(sum, reader, at, size);
}

/// The longest packet that `short_state_after` takes. Small messages and ACKs are no longer.
inline constexpr std::size_t longest_short = 96;

/// `state_after` with no loop.
template <typename Lanes>
[[gnu::always_inline]] inline std::uint32_t short_state_after(Bytes covered, const IcrcMask& mask) {
  const std::size_t size = covered.size();
  const MaskedReader masked{covered.data(), mask};
  const std::uint8_t* const weights = weights_from(size);
  Lanes sum;
  sum_tail(sum, masked, size);
#pragma GCC unroll 8
  for (std::size_t at = 0; at < longest_short; at += Lanes::bytes) {
    if (at >= 32 && at + Lanes::bytes > size) break;
    Lanes vector;
    masked.read(vector, at);
    if (at == 0) vector.flip_bits(initial_state.data());
    sum.add_products(vector, weights + at);
  }
  return sum.remainder();
}

/// The register after a packet of at least one vector.
template <typename Lanes>
[[gnu::always_inline]] inline std::uint32_t state_after(Bytes covered, const IcrcMask& mask) {
  const std::size_t size = covered.size();
  const MaskedReader masked{covered.data(), mask};
  Lanes sum;
  if (size < vectors_per_block * Lanes::bytes + Lanes::bytes) {
    sum_tail(sum, masked, size);
    Lanes first;
    masked.read(first, 0);
    first.flip_bits(initial_state.data());
    sum.add_products(first, weights_from(size));
    add_vectors(sum, masked, Lanes::bytes, size);
  } else {
    const PlainReader plain{covered.data()};
    sum_tail(sum, plain, size);
    std::array<Lanes, vectors_per_block> folded;
#pragma GCC unroll 4
    for (std::size_t i = 0; i < vectors_per_block; ++i) masked.read(folded[i], i * Lanes::bytes);
    folded[0].flip_bits(initial_state.data());
    add_blocks(sum, folded, plain, size);
  }
  return sum.remainder();
}

/// `CrcForm::sum_tails`.
template <typename Lanes>
[[gnu::always_inline]] inline void sum_tails(std::span<const Frame> frames, std::size_t offset, std::size_t size,
                                             std::uint32_t* sums) {
  const auto sum_each = [&](std::size_t bytes) {
    const std::uint8_t* const weights = weights_from(bytes);
    for (const Frame& frame : frames) {
      Lanes sum;
      sum.clear();
      for (std::size_t at = 0; at < bytes; at += Lanes::bytes) {
        Lanes vector;
        vector.load(frame.data + offset + at);
        sum.add_products(vector, weights + at);
      }
      *sums++ = sum.remainder();
    }
  };
  // The sizes of the smallest SENDs and WRITEs get a copy each that has no inner loop.
  if (size == tail_unit)
    sum_each(tail_unit);
  else if (size == 2 * tail_unit)
    sum_each(2 * tail_unit);
  else
    sum_each(size);
}

/// Starts a sum with a payload of at least one block.
template <typename Lanes>
[[gnu::always_inline]] inline void sum_payload(Lanes& sum, const auto& reader, std::size_t size) {
  sum_tail(sum, reader, size);
  std::array<Lanes, vectors_per_block> folded;
#pragma GCC unroll 4
  for (std::size_t i = 0; i < vectors_per_block; ++i) reader.read(folded[i], i * Lanes::bytes);
  add_blocks(sum, folded, reader, size);
}

/// `CrcForm::copy`. `Narrow` must be no wider than the headers.
template <typename Lanes, typename Narrow>
[[gnu::always_inline]] inline std::uint32_t copy_after(MutableBytes headers, Bytes payload, const IcrcMask& mask,
                                                       const std::uint8_t* next_payload) {
  const CopyingReader reader{payload.data(), headers.data() + headers.size()};
  Lanes sum;
  if (next_payload == nullptr)
    sum_payload(sum, reader, payload.size());
  else
    sum_payload(sum, PrefetchingReader{reader, next_payload}, payload.size());
  // Last, because a vector cannot be read from fields that were stored a moment ago until they are in the cache.
  sum.add_product(state_after<Narrow>(headers, mask), payload_weights[payload.size() / 4 - 1]);
  return ~sum.remainder();
}

}  // namespace uroce::wire::crc
