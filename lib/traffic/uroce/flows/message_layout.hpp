#pragma once

#include <uroce/flows/host_resources.hpp>
#include <uroce/flows/pattern.hpp>
#include <uroce/flows/seeded_random.hpp>

namespace uroce::flows {

/// How the two ends of a `[[flow]]` use memory and queues. Both work it out alike.
///
/// Unchecked messages all share one place, as in perftest. A checked flow's target offers each QP a counter for
/// atomics, then what READs fetch, then a ring of slots for its pushes: the WRITEs and SENDs, which each take a
/// receive.
struct MessageLayout {
  static constexpr std::uint32_t counter_bytes = 64;
  static constexpr std::uint32_t max_shared_receives = 16384;

  explicit MessageLayout(const Load& of, const Flow& flow = {})
      : load(of),
        qps(load.is_listed ? std::min(load.qps, flow.message_count) : load.qps),
        largest(load.is_listed ? flow.largest : load.sizes.largest()),
        header_bytes(load.transport == QpType::ud ? datagram_header_bytes : 0),
        slot_bytes(slot_bytes_for(std::uint64_t{largest} + header_bytes)),
        read_bytes(load.uses(Operation::read) ? slot_bytes + slot_bytes_for(8 * load.depth) : 0),
        requests_per_message(load.plain_writes ? 2 : 1) {
    if (load.uses(Operation::send) || (load.uses(Operation::write) && (load.verify || load.immediate)))
      receives = load.receives != 0 ? load.receives : std::max(2 * load.depth, load.verify ? 0 : 64U);
  }

  Needs needs(bool is_source) const {
    const bool sends = is_source || load.both_ways;
    const bool is_target = !is_source || load.both_ways;
    Needs needs{.qps = qps,
                .capacity = {.send_depth = sends ? load.depth * requests_per_message : 1,
                             .receive_depth = is_target && !load.srq ? std::max(receives, 1U) : 1},
                .shared_receives = is_target && load.srq ? std::min(receives * qps, max_shared_receives) : 0};
    if (load.verify) {
      needs.bytes = (sends ? source_bytes() : 0) + (is_target ? bytes_per_qp() * qps : 0);
      return needs;
    }
    if (sends && load.pushes()) needs.outgoing_bytes = slot_bytes;
    if (is_target || load.fetches())
      needs.incoming_bytes =
          std::max<std::uint64_t>(slot_bytes, load.uses(Operation::atomic) ? counter_bytes * qps : 0);
    return needs;
  }

  bool has_immediate(Operation operation) const {
    return load.immediate || (load.verify && operation == Operation::write && !load.plain_writes);
  }

  // In a checked flow's memory.
  std::uint64_t source_bytes() const { return slot_bytes * qps * load.depth; }
  std::uint64_t bytes_per_qp() const {
    return counter_bytes + read_bytes + (receives != 0 ? slot_bytes * push_slots() : 0);
  }
  /// One more than receives, because a WRITE's data is placed before it needs its receive.
  std::uint32_t push_slots() const { return receives + 1; }
  std::uint64_t push_offset(std::uint64_t push) const {
    return counter_bytes + read_bytes + slot_bytes * (push % push_slots());
  }
  /// Each READ starts a word further on, so that an earlier one's data does not pass for its own.
  std::uint64_t read_words_skipped(std::uint64_t read) const { return read % (load.depth + 1); }

  /// It depends on the size too, so that a message that was cut short shows.
  static Pattern push_pattern(const Plan& plan, const FlowQp& qp, std::uint64_t push, std::uint32_t size) {
    return {SeededRandom(plan.seed + size, qp.flow).next(), qp.index_in_flow, push};
  }
  static Pattern read_pattern(const Plan& plan, const FlowQp& qp) {
    return {SeededRandom(~plan.seed, qp.flow).next(), qp.index_in_flow, 0};
  }

  const Load& load;
  std::uint32_t qps;
  std::uint32_t largest;
  /// Where a received message starts in its slot.
  std::uint32_t header_bytes;
  std::uint64_t slot_bytes;
  std::uint64_t read_bytes;
  std::uint32_t requests_per_message;
  /// For each QP; 0 if the messages take none.
  std::uint32_t receives = 0;
};

}  // namespace uroce::flows
