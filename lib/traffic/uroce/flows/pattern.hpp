#pragma once

#include <optional>
#include <stdexcept>

#include <uroce/base/bytes.hpp>

namespace uroce::flows {

/// Data that differs for every run, QP, message and offset, so that stale or misplaced bytes show.
class Pattern {
 public:
  Pattern(std::uint64_t seed, std::uint32_t qp, std::uint64_t message);

  /// What follows its first `words` words of 8 bytes.
  Pattern after(std::size_t words) const {
    Pattern rest = *this;
    rest.first_ = word(words);
    return rest;
  }
  void fill(MutableBytes bytes) const;
  /// The offset of the first wrong byte.
  std::optional<std::size_t> mismatch(Bytes bytes) const;
  std::uint8_t byte_at(std::size_t offset) const { return word(offset / 8) >> (offset % 8 * 8); }

 private:
  std::uint64_t word(std::size_t index) const { return first_ + index * 0x9E3779B97F4A7C15; }

  std::uint64_t first_;
};

struct WrongData : std::runtime_error {
  using std::runtime_error::runtime_error;
};

/// Throws WrongData, which names the QP (counted from 0), the message and the offset, unless `bytes` hold `pattern`.
void check_data(Bytes bytes, const Pattern& pattern, std::uint32_t qp, std::uint64_t message);

}  // namespace uroce::flows
