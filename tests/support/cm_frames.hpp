#pragma once

#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/frame_builder.hpp>

#include "lan.hpp"

// What a peer that is not uroce would send, for a test to play that peer.
namespace uroce::test {

inline constexpr wire::Headers cm_headers{
    .opcode = wire::cm_opcode, .dest_qp = wire::cm_qp, .qkey = wire::cm_qkey, .source_qp = wire::cm_qp};

/// A REQ or SIDR_REQ along `path` that a listener takes.
inline wire::CmMessage cm_request(const Path& path, PortSpace space, std::uint16_t port, std::uint32_t id,
                                  std::uint32_t qp) {
  return {.kind = space == PortSpace::udp ? wire::CmKind::sidr_req : wire::CmKind::req,
          .transaction = id,
          .local_id = id,
          .service_id = wire::service_id(space, port),
          .qp = qp,
          .retry_count = 7,
          .mtu_code = 3,
          .sender_gid = path.source,
          .receiver_gid = path.destination,
          .timeout = 14,
          .private_data = wire::CmIpHeader{path.source, path.destination, 40000}.followed_by({})};
}

inline FrameBytes cm_frame(const Path& path, const wire::CmMessage& message) {
  return wire::make_frame(path, cm_headers, wire::encode_cm(message));
}

inline std::optional<wire::CmMessage> cm_in(Bytes frame) {
  wire::Packet packet;
  if (wire::parse_frame(frame, packet) || packet.headers.dest_qp != wire::cm_qp) return std::nullopt;
  return wire::parse_cm(packet.payload);
}

/// Repairs an ICMP or ICMPv6 checksum, taking the message to fill the frame, which has no VLAN tag.
inline void repair_icmp(FrameBytes& frame) {
  const bool v4 = load_be16(&frame[12]) == wire::ether_type::ipv4;
  const MutableBytes packet = MutableBytes(frame).subspan(wire::ethernet_bytes);
  const MutableBytes message = packet.subspan(v4 ? wire::ipv4_bytes : wire::ipv6_bytes);
  const std::uint32_t pseudo_header = v4 ? 0 : wire::sum_words(packet.subspan(8, 32)) + message.size() + packet[6];
  store_be16(&message[2], 0);
  store_be16(&message[2], wire::finish_checksum(wire::sum_words(message) + pseudo_header));
}

/// An echo request of 32 bytes.
inline FrameBytes ping_frame(const Path& path) {
  const bool v4 = path.destination.is_v4();
  const std::size_t start = wire::ethernet_bytes + (v4 ? wire::ipv4_bytes : wire::ipv6_bytes);
  FrameBytes frame(start + 32);
  wire::write_ethernet(
      frame.data(), {path.destination_mac, path.source_mac, {}, v4 ? wire::ether_type::ipv4 : wire::ether_type::ipv6});
  (v4 ? wire::write_ipv4 : wire::write_ipv6)(&frame[wire::ethernet_bytes],
                                             {.source = path.source,
                                              .destination = path.destination,
                                              .payload_length = 32,
                                              .protocol = v4 ? wire::ip_protocol::icmp : wire::ip_protocol::icmpv6});
  frame[start] = v4 ? 8 : 128;
  for (std::uint8_t at = 4; at < 32; ++at) frame[start + at] = at;
  repair_icmp(frame);
  return frame;
}

}  // namespace uroce::test
