#include "pattern.hpp"

#include <fmt/format.h>

namespace uroce::flows {

Pattern::Pattern(std::uint64_t seed, std::uint32_t qp, std::uint64_t message)
    : first_(seed + (std::uint64_t{qp} << 48) + message) {
  for (int round = 0; round < 2; ++round) first_ = (first_ ^ (first_ >> 29)) * 0xD6E8FEB86659FD93 + 1;
  first_ ^= first_ >> 32;
}

void Pattern::fill(MutableBytes bytes) const {
  const Pattern own = *this;  // a copy that the stores cannot alias
  const std::size_t words = bytes.size() / 8;
  for (std::size_t i = 0; i < words; ++i) store(&bytes[8 * i], htole64(own.word(i)));
  for (std::size_t at = 8 * words; at < bytes.size(); ++at) bytes[at] = byte_at(at);
}

std::optional<std::size_t> Pattern::mismatch(Bytes bytes) const {
  const std::size_t words = bytes.size() / 8;
  std::uint64_t difference = 0;
  for (std::size_t i = 0; i < words; ++i) difference |= load<std::uint64_t>(&bytes[8 * i]) ^ htole64(word(i));
  for (std::size_t at = difference == 0 ? 8 * words : 0; at < bytes.size(); ++at)
    if (bytes[at] != byte_at(at)) return at;
  return std::nullopt;
}

void check_data(Bytes bytes, const Pattern& pattern, std::uint32_t qp, std::uint64_t message) {
  if (const auto offset = pattern.mismatch(bytes))
    throw WrongData(fmt::format("wrong data on QP {}, message {}, offset {}: found {:#04x}, expected {:#04x}", qp,
                                message, *offset, bytes[*offset], pattern.byte_at(*offset)));
}

}  // namespace uroce::flows
