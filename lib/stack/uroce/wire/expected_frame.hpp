#pragma once

#include <uroce/wire/packet.hpp>

namespace uroce::wire {

/// Header prediction for one frame. Nearly every frame comes to a connected QP along the reverse of its path, so this
/// compares each field with what that implies, and says only yes or no. `parse_frame` finds what is wrong with the
/// rest.
///
/// The fields that may vary are left out: the source MAC, the priority, DSCP, the IPv4 ID, the hop limit, the flow
/// label, and UDP's source port and checksum.
template <Encapsulation Kind>
class ExpectedFrame {
 public:
  /// `network` starts after the Ethernet header.
  explicit ExpectedFrame(Bytes network) : bytes_(network) {}

  /// Reads the BTH, which names the QP. False if there is no room for one.
  bool read_bth(Headers& headers) const {
    if (bytes_.size() < bth + bth_bytes + icrc_bytes) return false;
    wire::read_bth(&bytes_[bth], headers);
    return true;
  }

  /// Fills in the rest of what a connected QP looks at. False unless the packet is whole, from the path's far end, not
  /// marked as congested, and in the default partition, with the right ICRC.
  bool parse(const Path& path, Packet& packet) const {
    const std::uint8_t* const ip = bytes_.data();
    const std::uint32_t payload_length =
        Kind == Encapsulation::ipv4 ? load_be16(ip + 2) - ipv4_bytes : load_be16(ip + 4);
    if (!comes_along(path) || load_be32(ip + ip_bytes + 2) != ((roce_udp_port << 16) | (payload_length & 0xFFFF)) ||
        payload_length > bytes_.size() - ip_bytes)
      return false;

    const OpcodeInfo& info = packet.headers.info();
    const std::uint8_t flags = ip[bth + 1];
    const std::size_t pad = flags >> 4 & 3;
    const std::size_t overhead = udp_bytes + info.header_bytes + icrc_bytes;
    if (((flags & 0xF) | payload_length % 4) != 0 || payload_length < overhead + pad ||
        (!info.has_payload && payload_length != overhead) || info.operation == Operation::unknown ||
        (packet.headers.pkey | 0x8000) != default_pkey)
      return false;

    read_extensions(ip + bth, info, packet.headers);
    packet.encapsulation = Kind;
    packet.has_bth = true;
    packet.ip.source = path.destination;
    packet.ip.destination = path.source;
    packet.payload = {ip + bth + info.header_bytes, payload_length - overhead - pad};
    packet.covered = {ip, ip_bytes + payload_length - icrc_bytes};
    return compute_icrc(packet.covered, Kind) == load_icrc(ip + ip_bytes + payload_length - icrc_bytes);
  }

 private:
  static constexpr std::size_t ip_bytes = Kind == Encapsulation::ipv4 ? ipv4_bytes : ipv6_bytes;
  static constexpr std::size_t bth = bth_offset(Kind);

  bool comes_along(const Path& path) const {
    const std::uint8_t* const ip = bytes_.data();
    if constexpr (Kind == Encapsulation::ipv4) {
      const auto is = [&](std::size_t at, const IpAddress& address) {
        return load<std::uint32_t>(ip + at) == load<std::uint32_t>(&address.bytes[12]);
      };
      // The second word holds the flags but DF, the fragment offset and the protocol.
      return ip[0] == 0x45 && (ip[1] & ecn_mask) != ecn_congested &&
             (load_be32(ip + 6) & 0x3FFF00FF) == ip_protocol::udp && is(12, path.destination) && is(16, path.source) &&
             path.source.is_v4() && ipv4_checksum_ok(ip);
    } else {
      const std::uint32_t first = load_be32(ip);
      return first >> 28 == 6 && (first >> 20 & ecn_mask) != ecn_congested && ip[6] == ip_protocol::udp &&
             IpAddress::load_v6(ip + 8) == path.destination && IpAddress::load_v6(ip + 24) == path.source;
    }
  }

  Bytes bytes_;
};

}  // namespace uroce::wire
