#pragma once

#include <cstdint>

namespace uroce::flows {

/// Random numbers that are the same for the same seed and stream, with any compiler (SplitMix64).
class SeededRandom {
 public:
  SeededRandom(std::uint64_t seed, std::uint64_t stream) : state_(seed) {
    state_ = next() + stream * 0xD6E8FEB86659FD93;
  }

  std::uint64_t next() {
    std::uint64_t value = state_ += 0x9E3779B97F4A7C15;
    value = (value ^ (value >> 30)) * 0xBF58476D1CE4E5B9;
    value = (value ^ (value >> 27)) * 0x94D049BB133111EB;
    return value ^ (value >> 31);
  }

  /// Above 0, and up to 1.
  double share() { return static_cast<double>((next() >> 11) + 1) * 0x1p-53; }

 private:
  std::uint64_t state_;
};

}  // namespace uroce::flows
