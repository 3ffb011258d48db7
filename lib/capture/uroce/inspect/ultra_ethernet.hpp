#pragma once

#include <optional>
#include <string>

#include <uroce/wire/ethernet.hpp>

// Ultra Ethernet Transport, which uroce only decodes: a PDS header for reliability, and then a SES header for meaning.
namespace uroce::inspect::uet {

inline constexpr std::uint16_t udp_port = 4793;

enum class PdsLayout : std::uint8_t { unknown, request, request_with_cc, ack, ack_with_cc, nack };
enum class SesLayout : std::uint8_t { none, unknown, short_request, standard_request, response };

struct Packet {
  /// Nothing unless the frame goes to UET's port, and has a PDS header's first 16 bits.
  static std::optional<Packet> in(const wire::Ethernet& ethernet);

  unsigned type() const { return bytes[0] >> 3; }
  unsigned next_header() const { return load_be16(bytes.data()) >> 7 & 0xF; }
  PdsLayout pds_layout() const;
  SesLayout ses_layout() const;
  /// What follows the PDS header, as far as it was captured.
  Bytes after_pds() const;
  std::string summary() const;

  /// From the PDS header on.
  Bytes bytes;
};

// Each is empty for a value that is not known.
std::string pds_type_name(std::uint64_t type);
std::string ses_opcode_name(std::uint64_t opcode);

}  // namespace uroce::inspect::uet
