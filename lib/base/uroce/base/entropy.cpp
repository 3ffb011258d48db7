#include "entropy.hpp"

#include <cstdlib>
#include <random>

namespace uroce {

Entropy system_entropy() { return arc4random; }

Entropy seeded_entropy(std::uint64_t seed) {
  return [generator = std::mt19937_64(seed)]() mutable { return static_cast<std::uint32_t>(generator()); };
}

}  // namespace uroce
