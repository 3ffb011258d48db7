#include "packet.hpp"

#include <uroce/wire/mrc.hpp>

namespace uroce::wire {
namespace {

/// Whether the frame is RoCE at all, however damaged. Sets the encapsulation.
bool recognise(Packet& packet, std::uint16_t udp_port) {
  const Bytes bytes = packet.ethernet.payload;
  const auto to_roce_port = [&](std::size_t udp) {
    return bytes.size() >= udp + 4 && load_be16(&bytes[udp + 2]) == udp_port;
  };
  switch (packet.ethernet.type) {
    case ether_type::ipv4:
      packet.encapsulation = Encapsulation::ipv4;
      return bytes.size() >= ipv4_bytes && bytes[9] == ip_protocol::udp && (load_be16(&bytes[6]) & 0x1FFF) == 0 &&
             to_roce_port((bytes[0] & 0xF) * 4);
    case ether_type::ipv6:
      packet.encapsulation = Encapsulation::ipv6;
      return to_roce_port(ipv6_bytes) && bytes[6] == ip_protocol::udp;
    case ether_type::roce_v1:
      packet.encapsulation = Encapsulation::grh;
      return bytes.size() < ipv6_bytes || bytes[6] == ip_protocol::bth;
    default:
      return false;
  }
}

Fault parse_network(Packet& packet) {
  const std::uint8_t* start = packet.ethernet.payload.data();
  if (packet.encapsulation == Encapsulation::ipv4) {
    if (start[0] != 0x45) return {Drop::bad_ip_header, start[0], 0x45};
    if (is_ipv4_fragment(start)) return {Drop::ip_fragment};
    read_ipv4(start, packet.ip);
  } else {
    if (start[0] >> 4 != 6) return {Drop::bad_ip_header, start[0], 0x60};
    read_ipv6(start, packet.ip);
  }
  return {};
}

/// `transport` runs from the BTH through the pad.
[[gnu::always_inline]] inline Fault parse_transport(Bytes transport, Packet& packet) {
  const BthView bth(transport);
  const OpcodeInfo& info = packet.headers.info();
  if (const std::uint8_t version = bth.version(); version != 0) return {Drop::bad_version, version, 0};
  if (info.operation == Operation::unknown) return {Drop::unknown_opcode, packet.headers.opcode};

  const std::size_t pad = bth.pad_bytes();
  const std::size_t tseth = info.meth != 0 && (transport[8] & timestamp_bit) != 0 ? tseth_bytes : 0;
  const std::size_t least = info.header_bytes + tseth + pad;
  if (transport.size() < least) return {Drop::bad_length, transport.size(), least};
  if (!info.has_payload && transport.size() != info.header_bytes)
    return {Drop::bad_length, transport.size(), info.header_bytes};
  if (transport.size() % 4 != 0) return {Drop::bad_length, transport.size(), (transport.size() + 3) / 4 * 4};
  read_extensions(transport.data() + tseth, info, packet.headers);
  if (info.meth != 0) {
    packet.headers.immediates = load_be16(&transport[info.meth]);
    packet.headers.msn = load_be16(&transport[info.meth + 2]);
    packet.headers.retransmitted = (transport[8] & retransmitted_bit) != 0;
  }
  packet.payload = transport.subspan(info.header_bytes + tseth, transport.size() - least);
  return {};
}

}  // namespace

[[gnu::flatten]] Fault parse_roce(Packet& packet) { return parse_roce_on_port(packet, roce_udp_port); }

Fault parse_roce_on_port(Packet& packet, std::uint16_t udp_port) {
  packet.has_bth = false;
  packet.covered = {};
  packet.payload = {};
  if (!recognise(packet, udp_port)) return {Drop::not_roce, packet.ethernet.type};

  const Bytes bytes = packet.ethernet.payload;
  const std::size_t bth = bth_offset(packet.encapsulation);
  if (bytes.size() < bth + bth_bytes) return {Drop::truncated, bytes.size(), bth + bth_bytes + icrc_bytes};
  if (const Fault fault = parse_network(packet)) return fault;
  read_bth(&bytes[bth], packet.headers);
  packet.has_bth = true;

  // Ethernet pads short frames, so the ICRC is found from the IP length and never from the frame's.
  const std::uint32_t ip_bytes = packet.encapsulation == Encapsulation::ipv4 ? ipv4_bytes : ipv6_bytes;
  const std::uint32_t total = ip_bytes + packet.ip.payload_length;
  if (total > bytes.size()) return {Drop::truncated, bytes.size(), total};
  if (total < bth + bth_bytes + icrc_bytes) return {Drop::truncated, total, bth + bth_bytes + icrc_bytes};
  packet.covered = bytes.first(total - icrc_bytes);
  packet.icrc = load_icrc(&bytes[total - icrc_bytes]);

  if (packet.encapsulation != Encapsulation::grh) {
    packet.udp_source_port = load_be16(&bytes[ip_bytes]);
    const std::uint16_t udp_length = load_be16(&bytes[ip_bytes + 4]);
    if (udp_length != packet.ip.payload_length) [[unlikely]] {
      const bool is_trimmed = udp_length > packet.ip.payload_length && packet.headers.info().meth != 0 &&
                              mrc::is_trimmed_class(packet.ip.traffic_class);
      if (is_trimmed) packet.covered = {};
      return {is_trimmed ? Drop::trimmed : Drop::bad_udp_length, udp_length, packet.ip.payload_length};
    }
  }
  return parse_transport(packet.covered.subspan(bth), packet);
}

Fault parse_after_bth(Bytes transport, Packet& packet) { return parse_transport(transport, packet); }

Path Packet::return_path(std::uint16_t link) const {
  return {.link = link,
          .source_mac = ethernet.destination,
          .destination_mac = ethernet.source,
          .vlan = ethernet.vlan,
          .source = ip.destination,
          .destination = ip.source,
          .version = encapsulation == Encapsulation::grh ? RoceVersion::v1 : RoceVersion::v2,
          .traffic_class = static_cast<std::uint8_t>(ip.traffic_class & ~ecn_mask),
          .flow_label = ip.flow_label};
}

}  // namespace uroce::wire
