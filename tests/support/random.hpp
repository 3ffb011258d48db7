#pragma once

#include <cstdint>
#include <initializer_list>

#include <uroce/base/entropy.hpp>

namespace uroce::test {

/// Choices that follow from a seed, the same with every compiler and library.
class Random {
 public:
  explicit Random(std::uint64_t seed) : entropy_(seeded_entropy(seed)) {}

  std::uint32_t any() { return entropy_(); }
  std::uint32_t between(std::uint32_t least, std::uint32_t most) { return least + any() % (most - least + 1); }
  bool one_in(std::uint32_t count) { return any() % count == 0; }

  template <typename T>
  T pick(std::initializer_list<T> choices) {
    return choices.begin()[any() % choices.size()];
  }

 private:
  Entropy entropy_;
};

}  // namespace uroce::test
