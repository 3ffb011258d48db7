#pragma once

#include <immintrin.h>

#include <cstddef>
#include <cstdint>

// The vectors of crc_fold.hpp. A sum of products fills the low 96 bits of each lane.
#define UROCE_PCLMUL gnu::target("pclmul")
#define UROCE_AVX gnu::target("pclmul,avx")
#define UROCE_AVX2 gnu::target("pclmul,vpclmulqdq,avx2")
#define UROCE_AVX512 gnu::target("pclmul,vpclmulqdq,avx512f")

namespace uroce::wire::crc {

struct Lanes128 {
  static constexpr std::size_t bytes = 16;
  __m128i bits;

  static __m128i at(const std::uint8_t* from) { return _mm_loadu_si128(reinterpret_cast<const __m128i*>(from)); }
  void clear() { bits = _mm_setzero_si128(); }
  void fill(std::int64_t first, std::int64_t second) { bits = _mm_set_epi64x(second, first); }
  void load(const std::uint8_t* from) { bits = at(from); }
  void store(std::uint8_t* to) const { _mm_storeu_si128(reinterpret_cast<__m128i*>(to), bits); }
  void set_bits(const std::uint8_t* mask) { bits |= at(mask); }
  void keep_bits(const std::uint8_t* mask) { bits &= at(mask); }
  void flip_bits(const std::uint8_t* mask) { bits ^= at(mask); }

  [[UROCE_PCLMUL]] static __m128i products(__m128i words, __m128i factors) {
    return _mm_clmulepi64_si128(words, factors, 0x00) ^ _mm_clmulepi64_si128(words, factors, 0x11);
  }
  [[UROCE_PCLMUL]] static __m128i product(std::int64_t word, std::int64_t factor) {
    return _mm_clmulepi64_si128(_mm_cvtsi64_si128(word), _mm_cvtsi64_si128(factor), 0x00);
  }
  [[UROCE_PCLMUL]] void fold(const Lanes128& factors, const Lanes128& next) {
    bits = products(bits, factors.bits) ^ next.bits;
  }
  [[UROCE_PCLMUL]] void add_products(const Lanes128& words, const std::uint8_t* factors) {
    bits ^= products(words.bits, at(factors));
  }
  [[UROCE_PCLMUL]] void add_product(std::uint32_t word, std::uint32_t factor) { bits ^= product(word, factor); }

  /// Barrett's reduction, with x^95 divided by the polynomial, and the polynomial with its top bit.
  [[UROCE_PCLMUL]] std::uint32_t remainder() const {
    const __m128i constants = _mm_set_epi64x(0x1DB710641, static_cast<std::int64_t>(0xB4E5B025F7011641));
    const __m128i quotient = _mm_clmulepi64_si128(bits, constants, 0x00);
    return _mm_extract_epi32(bits ^ _mm_clmulepi64_si128(quotient, constants, 0x10), 2);
  }
};

struct Lanes256 {
  static constexpr std::size_t bytes = 32;
  __m256i bits;

  [[UROCE_AVX2]] static __m256i at(const std::uint8_t* from) {
    return _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from));
  }
  [[UROCE_AVX2]] void clear() { bits = _mm256_setzero_si256(); }
  [[UROCE_AVX2]] void fill(std::int64_t first, std::int64_t second) {
    bits = _mm256_set_epi64x(second, first, second, first);
  }
  [[UROCE_AVX2]] void load(const std::uint8_t* from) { bits = at(from); }
  [[UROCE_AVX2]] void store(std::uint8_t* to) const { _mm256_storeu_si256(reinterpret_cast<__m256i*>(to), bits); }
  [[UROCE_AVX2]] void set_bits(const std::uint8_t* mask) { bits |= at(mask); }
  [[UROCE_AVX2]] void keep_bits(const std::uint8_t* mask) { bits &= at(mask); }
  [[UROCE_AVX2]] void flip_bits(const std::uint8_t* mask) { bits ^= at(mask); }

  [[UROCE_AVX2]] static __m256i products(__m256i words, __m256i factors) {
    return _mm256_clmulepi64_epi128(words, factors, 0x00) ^ _mm256_clmulepi64_epi128(words, factors, 0x11);
  }
  [[UROCE_AVX2]] void fold(const Lanes256& factors, const Lanes256& next) {
    bits = products(bits, factors.bits) ^ next.bits;
  }
  [[UROCE_AVX2]] void add_products(const Lanes256& words, const std::uint8_t* factors) {
    bits ^= products(words.bits, at(factors));
  }
  [[UROCE_AVX2]] void add_product(std::uint32_t word, std::uint32_t factor) {
    bits ^= _mm256_zextsi128_si256(Lanes128::product(word, factor));
  }
  [[UROCE_AVX2]] std::uint32_t remainder() const {
    return Lanes128{_mm256_castsi256_si128(bits) ^ _mm256_extracti128_si256(bits, 1)}.remainder();
  }
};

struct Lanes512 {
  static constexpr std::size_t bytes = 64;
  __m512i bits;

  [[UROCE_AVX512]] static __m512i at(const std::uint8_t* from) { return _mm512_loadu_si512(from); }
  [[UROCE_AVX512]] void clear() { bits = _mm512_setzero_si512(); }
  [[UROCE_AVX512]] void fill(std::int64_t first, std::int64_t second) {
    bits = _mm512_set4_epi64(second, first, second, first);
  }
  [[UROCE_AVX512]] void load(const std::uint8_t* from) { bits = at(from); }
  [[UROCE_AVX512]] void store(std::uint8_t* to) const { _mm512_storeu_si512(to, bits); }
  [[UROCE_AVX512]] void set_bits(const std::uint8_t* mask) { bits |= at(mask); }
  [[UROCE_AVX512]] void keep_bits(const std::uint8_t* mask) { bits &= at(mask); }
  [[UROCE_AVX512]] void flip_bits(const std::uint8_t* mask) { bits ^= at(mask); }

  [[UROCE_AVX512]] static __m512i products(__m512i words, __m512i factors) {
    return _mm512_clmulepi64_epi128(words, factors, 0x00) ^ _mm512_clmulepi64_epi128(words, factors, 0x11);
  }
  [[UROCE_AVX512]] void fold(const Lanes512& factors, const Lanes512& next) {
    bits = products(bits, factors.bits) ^ next.bits;
  }
  [[UROCE_AVX512]] void add_products(const Lanes512& words, const std::uint8_t* factors) {
    bits ^= products(words.bits, at(factors));
  }
  [[UROCE_AVX512]] void add_product(std::uint32_t word, std::uint32_t factor) {
    bits ^= _mm512_zextsi128_si512(Lanes128::product(word, factor));
  }
  [[UROCE_AVX512]] std::uint32_t remainder() const {
    const __m128i sum{bits[0] ^ bits[2] ^ bits[4] ^ bits[6], bits[1] ^ bits[3] ^ bits[5] ^ bits[7]};
    return Lanes128{sum}.remainder();
  }
};

}  // namespace uroce::wire::crc
