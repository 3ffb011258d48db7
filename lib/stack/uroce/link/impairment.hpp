#pragma once

#include <cstdint>
#include <string_view>

#include <uroce/base/bytes.hpp>
#include <uroce/base/time.hpp>

namespace uroce {

/// What an `ImpairedLink` does to each frame, in each direction. The shares are probabilities.
struct Impairment {
  double loss = 0;
  double duplicate = 0;
  /// A frame is held back until up to three later ones have passed.
  double reorder = 0;
  /// One bit flips.
  double corrupt = 0;
  /// A RoCE packet is marked "congestion experienced".
  double ce = 0;
  Duration delay{};
  std::uint64_t seed = 1;

  bool operator==(const Impairment&) const = default;

  /// "loss=0.01,delay=2ms,seed=7". Throws std::invalid_argument.
  static Impairment parse(std::string_view text);
};

/// Marks a RoCE packet, even if it is not ECN-capable.
void force_congestion_mark(MutableBytes frame);

}  // namespace uroce
