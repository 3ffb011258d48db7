#pragma once

#include <cstdint>
#include <optional>
#include <string_view>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/psn.hpp>

// The control packets of MRC, the Multipath Reliable Connection. docs/traffic/mrc.md describes them.
namespace uroce::wire::mrc {

/// MRC leaves set-up to the program. uroce uses the connection manager, with these in the Q_Key of REQ and REP.
inline constexpr std::uint32_t asks_for_mrc = 0x4D52433F;   // "MRC?"
inline constexpr std::uint32_t agrees_to_mrc = 0x4D524321;  // "MRC!"

/// How many PSNs a responder takes from the one that it expects, and how many immediates it holds.
inline constexpr std::uint32_t window_packets = 4096;
inline constexpr std::uint32_t max_immediates = 32;

// All three are in priority 6, so that they pass the data.
inline constexpr std::uint8_t control_dscp = 48;
inline constexpr std::uint8_t trimmed_dscp = 50;
inline constexpr std::uint8_t trimmed_at_last_hop_dscp = 51;

constexpr bool is_trimmed_class(std::uint8_t traffic_class) {
  return traffic_class >> 2 == trimmed_dscp || traffic_class >> 2 == trimmed_at_last_hop_dscp;
}

/// What switches hash to choose a path: the UDP source port, and then on IPv6 the flow label's low half.
using Entropy = std::uint32_t;

constexpr Entropy entropy_of(std::uint16_t udp_source_port, std::uint32_t flow_label) {
  return (Entropy{udp_source_port} << 16) | (flow_label & 0xFFFF);
}

/// The low halves of the two QP numbers.
constexpr std::uint32_t ids_of(std::uint32_t requester_qp, std::uint32_t responder_qp) {
  return (requester_qp << 16) | (responder_qp & 0xFFFF);
}

/// A SETH, and the congestion state that follows it.
struct Sack {
  static constexpr std::size_t seth_bytes = 28;
  static constexpr std::size_t size = seth_bytes + 8;
  static constexpr std::uint32_t bitmap_bits = 64;
  static constexpr std::uint32_t byte_unit = 256;

  /// What the responder has seen on the path of `entropy`.
  enum class Mark : std::uint8_t { none, congested, bad_path };

  Mark mark = Mark::none;
  bool answers_probe = false;
  /// The packet that caused this, counted from `cumulative`; or the probe's ID.
  std::int16_t trigger = 0;
  Entropy entropy = 0;
  std::uint32_t ids = 0;
  /// All packets up to this one have arrived.
  Psn cumulative{};
  /// The PSN of the bitmap's lowest bit, counted from `cumulative`.
  std::int16_t bitmap_offset = 0;
  std::uint64_t bitmap = 0;
  std::uint16_t early_packets = 0;
  /// In `byte_unit`s. It has 24 bits, and wraps. A SACK without congestion state has none.
  std::optional<std::uint32_t> received{};

  void write(std::uint8_t* to) const;
  static std::optional<Sack> parse(Bytes payload);
};

/// A NETH.
struct Nack {
  static constexpr std::size_t size = 20;

  static constexpr std::uint8_t trimmed = 0x01;
  static constexpr std::uint8_t trimmed_at_last_hop = 0x02;
  static constexpr std::uint8_t beyond_window = 0x0B;
  /// The only one that ends the connection.
  static constexpr std::uint8_t unexpected = 0x19;

  std::uint8_t reason = trimmed;
  Entropy entropy = 0;
  std::uint32_t ids = 0;
  Psn psn{};

  void write(std::uint8_t* to) const;
  static std::optional<Nack> parse(Bytes payload);
  /// Empty for a reason that is not defined.
  static std::string_view name_of(std::uint8_t reason);
};

/// A PETH.
struct Probe {
  static constexpr std::size_t size = 16;

  std::uint16_t id = 0;
  std::uint32_t ids = 0;

  void write(std::uint8_t* to) const;
  static std::optional<Probe> parse(Bytes payload);
};

inline constexpr std::size_t erth_bytes = 16;
inline constexpr std::size_t eeth_bytes = 36;

}  // namespace uroce::wire::mrc
