#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <span>
#include <utility>

#include <uroce/base/bytes.hpp>

namespace uroce::wire {

/// The payload of a Telemetry Request, to which each switch adds its port's state, and of the reply that returns it.
/// docs/traffic/algorithms.md describes it.
struct Telemetry {
  static constexpr std::size_t max_hops = 7;
  static constexpr std::size_t size = 8 + 20 * max_hops;

  /// As the request left one port. The last two wrap.
  struct Hop {
    /// Tells it from the other ports that a request may take.
    std::uint32_t port = 0;
    std::uint32_t megabits_per_second = 0;
    std::uint32_t queued_bytes = 0;
    std::uint32_t sent_bytes = 0;
    std::uint32_t nanoseconds = 0;
  };

  /// When the request was sent, in the sender's nanoseconds. It wraps.
  std::uint32_t sent_at = 0;
  std::uint32_t hop_count = 0;
  std::array<Hop, max_hops> slots{};

  std::span<const Hop> hops() const { return std::span(slots).first(hop_count); }

  void write(std::uint8_t* to) const {
    const auto append = [&](std::uint32_t word) { store_be32(std::exchange(to, to + sizeof word), word); };
    append(sent_at);
    append(hop_count);
    for (const Hop& hop : slots)
      for (const std::uint32_t word :
           {hop.port, hop.megabits_per_second, hop.queued_bytes, hop.sent_bytes, hop.nanoseconds})
        append(word);
  }

  static std::optional<Telemetry> parse(Bytes payload) {
    if (payload.size() != size || load_be32(&payload[4]) > max_hops) return std::nullopt;
    auto word = [at = payload.data()]() mutable { return load_be32(std::exchange(at, at + 4)); };
    Telemetry telemetry{word(), word()};
    for (Hop& hop : telemetry.slots) hop = {word(), word(), word(), word(), word()};
    return telemetry;
  }
};

}  // namespace uroce::wire
