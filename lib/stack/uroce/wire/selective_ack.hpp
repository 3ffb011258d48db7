#pragma once

#include <algorithm>
#include <array>
#include <optional>

#include <uroce/base/bytes.hpp>

// uroce's extension for selective recovery. docs/traffic/congestion.md describes it.
namespace uroce::wire {

/// The Q_Key fields of an RC connection's REQ and REP, which mean nothing to anyone else. They differ, so that a peer
/// that echoes the field agrees to nothing.
inline constexpr std::uint32_t asks_for_selective = 0x7553523F;   // "uSR?"
inline constexpr std::uint32_t agrees_to_selective = 0x75535221;  // "uSR!"

/// An end holds no packet that is this far ahead of the one that it expects.
inline constexpr std::uint32_t reorder_reach = 4096;
inline constexpr std::size_t probe_payload_bytes = 4;

/// The payload of a Selective ACK: all that the responder holds beyond the acknowledged PSN.
struct SelectiveAck {
  /// So that it fits the smallest path MTU. With this many, more may be held beyond them.
  static constexpr std::size_t max_runs = 60;
  static constexpr std::size_t fixed_bytes = 12;

  struct Run {
    /// From the first PSN that is not acknowledged.
    std::uint16_t offset = 0;
    std::uint16_t count = 0;
  };

  /// Counts these packets, so that one that was overtaken can be told.
  std::uint32_t serial = 0;
  /// The number of the last Probe that has arrived.
  std::uint32_t probe = 0;
  /// How many packets have arrived twice. It wraps.
  std::uint32_t duplicates = 0;
  std::size_t run_count = 0;
  std::array<Run, max_runs> runs{};

  std::size_t size() const { return fixed_bytes + 4 * run_count; }

  void write(std::uint8_t* to) const {
    store_be32(to, serial);
    store_be32(to + 4, probe);
    store_be32(to + 8, duplicates);
    for (std::size_t i = 0; i < run_count; ++i)
      store_be32(to + fixed_bytes + 4 * i, (std::uint32_t{runs[i].offset} << 16) | runs[i].count);
  }

  /// Nothing unless the runs ascend, with a gap before each, and stay within reach.
  static std::optional<SelectiveAck> parse(Bytes payload) {
    if (payload.size() < fixed_bytes || payload.size() > fixed_bytes + 4 * max_runs || payload.size() % 4 != 0)
      return std::nullopt;
    SelectiveAck ack{load_be32(payload.data()), load_be32(&payload[4]), load_be32(&payload[8]),
                     (payload.size() - fixed_bytes) / 4};
    std::uint32_t end = 0;
    for (std::size_t i = 0; i < ack.run_count; ++i) {
      const std::uint32_t word = load_be32(&payload[fixed_bytes + 4 * i]);
      const Run& run = ack.runs[i] = {static_cast<std::uint16_t>(word >> 16), static_cast<std::uint16_t>(word)};
      if (run.offset <= end || run.count == 0) return std::nullopt;
      end = run.offset + run.count;
    }
    return end <= reorder_reach ? std::optional(ack) : std::nullopt;
  }
};

}  // namespace uroce::wire
