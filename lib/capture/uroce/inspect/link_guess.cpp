#include "link_guess.hpp"

#include <pcap/sll.h>

#include "unwrapper.hpp"

namespace uroce::inspect {
namespace {

struct FrameGuess {
  LinkHeader link;
  std::size_t size;
};

/// Where the packet at `start` ends, if it looks like one of that type.
std::optional<std::size_t> end_of_likely_packet(std::uint16_t type, Bytes bytes, std::size_t start) {
  for (unsigned tags = 0; is_vlan_tag(type) && tags < Unwrapper::max_tags; ++tags, start += wire::vlan_tag_bytes) {
    if (bytes.size() < start + wire::vlan_tag_bytes) return std::nullopt;
    type = load_be16(&bytes[start + 2]);
  }
  if (bytes.size() < start + 2) return std::nullopt;
  const Bytes packet = bytes.subspan(start);
  const bool is_ip = packet[0] >> 4 == (type == wire::ether_type::ipv4 ? 4 : 6);
  if (const std::size_t size = claimed_packet_size(type, packet); size != 0 && is_ip) return start + size;
  if (type == wire::ether_type::arp && load_be16(packet.data()) == 1) return start + 28;
  if (type == wire::ether_type::mac_control && packet[1] == 1) return start + 20;
  return std::nullopt;
}

std::optional<FrameGuess> guess_frame(Bytes bytes) {
  if (bytes.size() < wire::ipv4_bytes) return std::nullopt;
  const FrameGuess ipv4{LinkHeader::none, claimed_packet_size(wire::ether_type::ipv4, bytes)};
  if (bytes[0] == 0x45 && wire::ipv4_checksum_ok(bytes.data())) return ipv4;
  if (const auto end = end_of_likely_packet(load_be16(&bytes[12]), bytes, wire::ethernet_bytes))
    return FrameGuess{LinkHeader::ethernet, *end};
  if (const auto end = end_of_likely_packet(load_be16(bytes.data()), bytes, SLL2_HDR_LEN); end && bytes[2] == 0)
    return FrameGuess{LinkHeader::cooked_v2, *end};
  if (const auto end = end_of_likely_packet(load_be16(&bytes[14]), bytes, SLL_HDR_LEN); end && bytes[0] == 0)
    return FrameGuess{LinkHeader::cooked_v1, *end};
  if (bytes[0] == 0x45 && bytes[9] == wire::ip_protocol::udp) return ipv4;
  if (bytes[0] >> 4 == 6 && (bytes[6] == wire::ip_protocol::udp || bytes[6] == wire::ip_protocol::bth))
    return FrameGuess{LinkHeader::none, claimed_packet_size(wire::ether_type::ipv6, bytes)};
  return std::nullopt;
}

}  // namespace

std::optional<LinkHeader> guess_link_header(Bytes bytes) {
  const std::optional<FrameGuess> guess = guess_frame(bytes);
  return guess ? std::optional(guess->link) : std::nullopt;
}

std::size_t guess_frame_size(Bytes bytes) {
  const std::optional<FrameGuess> guess = guess_frame(bytes);
  return guess ? guess->size : 0;
}

}  // namespace uroce::inspect
