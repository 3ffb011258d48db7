#pragma once

#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <uroce/wire/packet.hpp>

// The ways in which senders get the ICRC wrong.
namespace uroce::inspect {

enum class IcrcMistake : std::uint8_t {
  left_zero,
  no_inversion,
  bytes_swapped,
  bits_reversed,
  no_prefix,
  zero_prefix,
  pad_left_out,
  ethernet_included,
  starts_at_bth,
  traffic_class_unmasked,
  flow_label_unmasked,
  ttl_unmasked,
  ip_checksum_unmasked,
  udp_checksum_unmasked,
  fecn_becn_unmasked,
  nothing_masked,
  masked_with_zeros,
};

struct IcrcMistakeInfo {
  IcrcMistake mistake;
  /// "no-prefix".
  std::string_view name;
  /// "the eight 0xFF bytes in front were left out".
  std::string_view description;
};

/// All of them, in the order of the enum.
std::span<const IcrcMistakeInfo> icrc_mistakes();

/// A field that may change in flight, so that the ICRC takes it as all ones.
struct MaskedField {
  std::string_view name;
  /// From the start of the IP header or GRH.
  std::size_t bit_offset;
  std::size_t bit_count;
  IcrcMistake if_unmasked;
};

std::span<const MaskedField> masked_fields(wire::Encapsulation encapsulation);

inline constexpr std::size_t icrc_prefix_bytes = 8;

/// The bytes whose plain CRC-32 is the ICRC: the prefix, and `covered` with its masks.
std::vector<std::uint8_t> icrc_input(Bytes covered, wire::Encapsulation encapsulation);

/// What a sender with that mistake would send. `covered` is as for `wire::compute_icrc`, and `ethernet_header` is
/// needed only for `ethernet_included`. It is the right ICRC where the mistake cannot show, as with no pad to leave
/// out.
std::uint32_t icrc_with_mistake(Bytes covered, wire::Encapsulation encapsulation, IcrcMistake mistake,
                                Bytes ethernet_header = {});

/// A clause such as "the final inversion was left out". Empty if the ICRC is right, or no known mistake gives it.
/// It costs about two passes over the packet, however many mistakes are tried.
std::string likely_icrc_mistake(const wire::Packet& packet);

/// For a bad ICRC that no known mistake gives: a clause that names the byte that changed, if one alone would do it.
std::string likely_damage(const wire::Packet& packet);

/// `likely_icrc_mistake`, or else `likely_damage`.
std::string diagnose_icrc(const wire::Packet& packet);

}  // namespace uroce::inspect
