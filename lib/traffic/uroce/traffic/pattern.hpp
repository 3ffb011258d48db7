#pragma once

#include <optional>

#include <uroce/base/bytes.hpp>

namespace uroce::traffic {

/// Data that differs for every run, QP, message and offset, so that stale or misplaced bytes show.
class Pattern {
 public:
  Pattern(std::uint64_t seed, std::uint32_t qp, std::uint64_t message);

  void fill(MutableBytes bytes) const;
  /// The offset of the first wrong byte.
  std::optional<std::size_t> mismatch(Bytes bytes) const;
  std::uint8_t byte_at(std::size_t offset) const { return word(offset / 8) >> (offset % 8 * 8); }

 private:
  std::uint64_t word(std::size_t index) const { return first_ + index * 0x9E3779B97F4A7C15; }

  std::uint64_t first_;
};

/// Throws std::runtime_error, naming the QP (counted from 0), the message and the offset, unless `bytes` hold
/// `pattern`.
void verify(Bytes bytes, const Pattern& pattern, std::uint32_t qp, std::uint64_t message);

}  // namespace uroce::traffic
