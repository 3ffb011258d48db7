#pragma once

#include <endian.h>

#include <cstdint>
#include <cstring>
#include <span>
#include <string_view>

namespace uroce {

using Bytes = std::span<const std::uint8_t>;
using MutableBytes = std::span<std::uint8_t>;

inline Bytes bytes_of(std::string_view text) {
  return {reinterpret_cast<const std::uint8_t*>(text.data()), text.size()};
}

/// Unaligned, in the machine's byte order.
template <typename T>
T load(const std::uint8_t* from) {
  T value;
  std::memcpy(&value, from, sizeof value);
  return value;
}

template <typename T>
void store(std::uint8_t* to, const T& value) {
  std::memcpy(to, &value, sizeof value);
}

/// Spares the shortest payloads a call. The two must not overlap. Use it for `std::ranges::copy`, which in GCC 12 is a
/// slow loop when its source is const.
inline void copy_payload(std::uint8_t* to, Bytes from) {
  const auto copy_ends = [=](auto word) {
    store(to, load<decltype(word)>(from.data()));
    store(to + from.size() - sizeof word, load<decltype(word)>(from.data() + from.size() - sizeof word));
  };
  if (from.size() >= 8 && from.size() <= 16)
    copy_ends(std::uint64_t{});
  else if (from.size() >= 4 && from.size() < 8)
    copy_ends(std::uint32_t{});
  else if (!from.empty())
    std::memcpy(to, from.data(), from.size());
}

/// Asks for all of an object's cache lines. Null is harmless.
template <typename T>
[[gnu::always_inline]] inline void prefetch(const T* object) {
  if (object == nullptr) return;
  for (std::size_t at = 0; at < sizeof(T); at += 64) __builtin_prefetch(reinterpret_cast<const char*>(object) + at);
  // GCC would otherwise delete each call to a function that does nothing else.
  asm volatile("");
}

inline std::uint16_t load_be16(const std::uint8_t* from) { return be16toh(load<std::uint16_t>(from)); }
inline std::uint32_t load_be24(const std::uint8_t* from) { return (from[0] << 16) | load_be16(from + 1); }
inline std::uint32_t load_be32(const std::uint8_t* from) { return be32toh(load<std::uint32_t>(from)); }
inline std::uint64_t load_be64(const std::uint8_t* from) { return be64toh(load<std::uint64_t>(from)); }

inline void store_be16(std::uint8_t* to, std::uint16_t value) { store<std::uint16_t>(to, htobe16(value)); }
inline void store_be32(std::uint8_t* to, std::uint32_t value) { store<std::uint32_t>(to, htobe32(value)); }
inline void store_be64(std::uint8_t* to, std::uint64_t value) { store<std::uint64_t>(to, htobe64(value)); }
inline void store_be24(std::uint8_t* to, std::uint32_t value) {
  to[0] = value >> 16;
  store_be16(to + 1, value);
}

}  // namespace uroce
