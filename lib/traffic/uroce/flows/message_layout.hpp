#pragma once

#include <uroce/flows/dice.hpp>
#include <uroce/flows/site.hpp>
#include <uroce/traffic/pattern.hpp>

namespace uroce::flows {

/// How the two ends of a `[[flow]]` use memory. Both work it out alike.
///
/// Unchecked messages all share one place, as in perftest. A checked flow's target offers each QP a counter for
/// atomics, then what READs fetch, then a ring of slots for its pushes: the WRITEs and SENDs, which each take a
/// receive.
struct MessageLayout {
  explicit MessageLayout(const Load& of)
      : load(of),
        slot_bytes(slot_bytes_for(load.sizes.largest())),
        takes_receives(load.uses(Operation::send) || (load.verify && load.uses(Operation::write))),
        receives(load.verify ? 2 * load.depth : std::max(2 * load.depth, 64U)) {}

  Needs source_needs() const {
    return {.qps = load.qps,
            .capacity = {.send_depth = load.depth, .receive_depth = 1},
            .bytes = load.verify ? slot_bytes * load.qps * load.depth : 0,
            .scratch_bytes = load.verify ? 0 : slot_bytes};
  }

  Needs target_needs() const {
    return {.qps = load.qps,
            .capacity = {.send_depth = 1, .receive_depth = takes_receives ? receives : 1},
            .bytes = load.verify ? lane_bytes() * load.qps : 0,
            .scratch_bytes = load.verify ? 0 : slot_bytes};
  }

  static constexpr std::uint64_t read_offset = 64;
  /// One slot more than receives, because a WRITE's data is placed before it needs its receive.
  std::uint64_t push_offset(std::uint64_t push) const { return read_offset + slot_bytes * (1 + push % (receives + 1)); }
  std::uint64_t lane_bytes() const { return read_offset + slot_bytes * (1 + (takes_receives ? receives + 1 : 0)); }

  /// It depends on the size too, so that a message that was cut short shows.
  static traffic::Pattern push_pattern(const Plan& plan, const Channel& channel, std::uint64_t push,
                                       std::uint32_t size) {
    return {Dice(plan.seed + size, channel.flow).next(), channel.lane, push};
  }
  static traffic::Pattern read_pattern(const Plan& plan, const Channel& channel) {
    return {Dice(~plan.seed, channel.flow).next(), channel.lane, 0};
  }

  const Load& load;
  std::uint64_t slot_bytes;
  bool takes_receives;
  /// For each QP.
  std::uint32_t receives;
};

}  // namespace uroce::flows
