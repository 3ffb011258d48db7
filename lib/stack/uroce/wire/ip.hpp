#pragma once

#include <cstdint>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/address.hpp>

namespace uroce::wire {

inline constexpr std::size_t ipv4_bytes = 20;
/// RoCE v1's GRH has the same size and layout.
inline constexpr std::size_t ipv6_bytes = 40;
inline constexpr std::size_t udp_bytes = 8;
inline constexpr std::uint16_t roce_udp_port = 4791;

namespace ip_protocol {
inline constexpr std::uint8_t icmp = 1;
inline constexpr std::uint8_t udp = 17;
inline constexpr std::uint8_t bth = 0x1B;
inline constexpr std::uint8_t icmpv6 = 58;
}  // namespace ip_protocol

/// The low two bits of the traffic class.
inline constexpr std::uint8_t ecn_mask = 3;
inline constexpr std::uint8_t ecn_capable = 2;
inline constexpr std::uint8_t ecn_congested = 3;

/// An IPv4 header without options, an IPv6 header or a GRH.
struct IpHeader {
  IpAddress source{};
  IpAddress destination{};
  std::uint32_t flow_label = 0;
  /// Wraps to a huge value when an IPv4 total length is shorter than the header.
  std::uint32_t payload_length = 0;
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 64;
  std::uint8_t protocol = 0;
};

inline void read_ipv4(const std::uint8_t* from, IpHeader& header) {
  header.source = IpAddress::load_v4(from + 12);
  header.destination = IpAddress::load_v4(from + 16);
  header.flow_label = 0;
  header.payload_length = load_be16(from + 2) - ipv4_bytes;
  header.traffic_class = from[1];
  header.hop_limit = from[8];
  header.protocol = from[9];
}

inline void read_ipv6(const std::uint8_t* from, IpHeader& header) {
  const std::uint32_t first = load_be32(from);
  header.source = IpAddress::load_v6(from + 8);
  header.destination = IpAddress::load_v6(from + 24);
  header.flow_label = first & 0xFFFFF;
  header.payload_length = load_be16(from + 4);
  header.traffic_class = first >> 20;
  header.hop_limit = from[7];
  header.protocol = from[6];
}

inline bool is_ipv4_fragment(const std::uint8_t* header) { return (load_be16(header + 6) & 0x3FFF) != 0; }

/// Sets DF, an ID of 0 and the checksum.
void write_ipv4(std::uint8_t* to, const IpHeader& header);
void write_ipv6(std::uint8_t* to, const IpHeader& header);

/// Folds a sum of 16-bit words into an Internet checksum.
constexpr std::uint16_t finish_checksum(std::uint32_t sum) {
  sum = (sum & 0xFFFF) + (sum >> 16);
  return ~(sum + (sum >> 16));
}

/// The sum of big-endian 16-bit words, for at most 64 KiB.
std::uint32_t sum_words(Bytes bytes);

inline bool ipv4_checksum_ok(const std::uint8_t* header) {
  std::uint64_t sum = 0;
#pragma GCC unroll 5
  for (std::size_t at = 0; at < ipv4_bytes; at += 4) sum += load<std::uint32_t>(header + at);
  // Folding the carries back in is taking the remainder. Only a header of zeros would differ.
  return sum % 0xFFFF == 0 && sum != 0;
}

void update_ipv4_checksum(std::uint8_t* header);

}  // namespace uroce::wire
