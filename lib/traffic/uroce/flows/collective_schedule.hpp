#pragma once

#include <uroce/flows/plan.hpp>

namespace uroce::flows {

/// Elements of a collective's buffer.
struct Range {
  std::uint32_t begin = 0;
  std::uint32_t end = 0;

  std::uint32_t size() const { return end - begin; }
};

/// One step of one rank. It sends once it has what all earlier steps receive. Two ranks that exchange data agree on its
/// order, and on where it is staged.
struct Step {
  struct Move {
    std::uint32_t rank = 0;
    Range range{};
  };

  std::optional<Move> send{};
  std::optional<Move> receive{};
  /// Where the data lands in the receiver's staging area, from which a receiving step adds it to the buffer. Otherwise
  /// it lands in place.
  std::optional<std::uint32_t> staged_at{};
};

std::vector<Step> steps_of(const Collective& collective, std::uint32_t rank);
/// The ranks that `rank` writes to.
std::vector<std::uint32_t> peers_of(const Collective& collective, std::uint32_t rank);
/// The part that a rank gives to an all-gather, and gets from a reduce-scatter.
Range share_of(const Collective& collective, std::uint32_t rank);
/// Where a sender's part of an all-to-all lands in the staging area.
std::uint32_t staging_for(const Collective& collective, std::uint32_t sender);
/// How many elements a rank's staging area holds.
std::uint64_t staging_elements(const Collective& collective);
/// Bus bandwidth over algorithm bandwidth, as nccl-tests has it.
double bus_factor(const Collective& collective);

}  // namespace uroce::flows
