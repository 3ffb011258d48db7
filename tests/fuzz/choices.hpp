#pragma once

#include <initializer_list>

#include <uroce/base/bytes.hpp>

namespace uroce::fuzz {

/// Reads a fuzzer's input as a series of choices, a byte each. Past its end, every choice is the first.
class Choices {
 public:
  explicit Choices(Bytes input) : input_(input) {}

  bool exhausted() const { return taken_ >= input_.size(); }

  std::uint8_t byte() { return exhausted() ? 0 : input_[taken_++]; }
  std::uint32_t below(std::uint32_t count) { return byte() % count; }
  bool flag() { return below(2) != 0; }
  bool rarely() { return below(16) == 15; }

  template <typename T>
  T pick(std::initializer_list<T> values) {
    return values.begin()[below(values.size())];
  }

  /// A value close to `usual`, or to where some width of integer wraps.
  std::uint64_t near(std::uint64_t usual) {
    const auto base = pick<std::uint64_t>({usual, usual, usual + 256, usual - 256, usual + 4096, usual + (1U << 23), 0,
                                           1ULL << 31, 1ULL << 32, 1ULL << 63});
    return base + static_cast<std::int8_t>(byte());
  }

 private:
  Bytes input_;
  std::size_t taken_ = 0;
};

}  // namespace uroce::fuzz
