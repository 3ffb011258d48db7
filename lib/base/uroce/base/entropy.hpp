#pragma once

#include <cstdint>
#include <functional>

namespace uroce {

/// Where keys, first PSNs and connection IDs come from.
using Entropy = std::function<std::uint32_t()>;

/// The kernel's random numbers: what a real port needs, so that keys cannot be guessed.
Entropy system_entropy();
/// Repeatable, for virtual time.
Entropy seeded_entropy(std::uint64_t seed);

}  // namespace uroce
