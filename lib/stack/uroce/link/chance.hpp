#pragma once

#include <random>

#include <uroce/link/impairment.hpp>
#include <uroce/link/tap_link.hpp>

namespace uroce {

/// The dice of one direction of an impaired link.
struct Chance {
  Chance(const Impairment& impairment, Direction direction)
      : random(impairment.seed * 2 + static_cast<unsigned>(direction)) {}

  bool happens(double share) { return share > 0 && static_cast<double>(random() >> 11) * 0x1p-53 < share; }

  std::mt19937_64 random;
};

}  // namespace uroce
