#include "unwrapper.hpp"

#include <fmt/format.h>
#include <netinet/in.h>
#include <pcap/sll.h>

#include <algorithm>
#include <array>

#include <uroce/base/joined.hpp>
#include <uroce/wire/pause.hpp>

#include "roce_search.hpp"

namespace uroce::inspect {
namespace {

constexpr std::uint8_t gre_protocol = 47;
constexpr std::uint16_t vxlan_port = 4789;
constexpr std::uint16_t linux_vxlan_port = 8472;
constexpr std::uint16_t geneve_port = 6081;
constexpr std::uint16_t sflow_port = 6343;
constexpr std::uint16_t arista_type = 0xD28B;
constexpr std::size_t vxlan_bytes = 8;
constexpr std::size_t spectrum_header_bytes = 22;
constexpr std::size_t loopback_header_bytes = 4;

namespace gre_type {
constexpr std::uint16_t ethernet = 0x6558;
constexpr std::uint16_t erspan = 0x88BE;
constexpr std::uint16_t erspan_3 = 0x22EB;
constexpr std::uint16_t spectrum = 0x8949;
}  // namespace gre_type

/// One of the nested frames in a tunnel: its parsed link header, and the bytes after that.
struct LinkLayer {
  MacAddress destination{};
  MacAddress source{};
  std::uint16_t type = 0;
  Bytes payload{};
  std::optional<std::uint16_t> tag{};
  /// The frame, if it can be used as it stands.
  Bytes plain{};
};

/// Where a mirror's copy starts.
struct Mirrored {
  Mirror mirror = Mirror::none;
  std::uint32_t id = 0;
  LinkHeader link = LinkHeader::ethernet;
  Bytes bytes{};
};

struct IpPayload {
  std::uint8_t protocol = 0;
  Bytes bytes{};
};

std::uint16_t ether_type_of_ip(Bytes packet) {
  if (packet.empty()) return 0;
  if (packet[0] >> 4 != 6) return wire::ether_type::ipv4;
  return packet.size() > 6 && packet[6] == wire::ip_protocol::bth ? wire::ether_type::roce_v1 : wire::ether_type::ipv6;
}

template <typename Header>
LinkLayer cooked_layer(Bytes bytes, std::uint16_t type, std::size_t address_bytes, const std::uint8_t* address) {
  return {.destination = type == wire::ether_type::mac_control ? wire::pause_destination : MacAddress{},
          .source = address_bytes == sizeof(MacAddress) ? load<MacAddress>(address) : MacAddress{},
          .type = type,
          .payload = bytes.subspan(sizeof(Header))};
}

/// The headers of 802.11 vary in size. A frame's data starts with a SNAP header, unless it is encrypted.
std::optional<LinkLayer> wireless_layer(Bytes bytes) {
  static constexpr std::array<std::uint8_t, 6> snap{0xAA, 0xAA, 3, 0, 0, 0};
  const Bytes rest(std::ranges::search(bytes, snap).end(), bytes.end());
  if (rest.size() < 2) return std::nullopt;
  std::optional<LinkLayer> layer(std::in_place);
  layer->type = load_be16(rest.data());
  layer->payload = rest.subspan(2);
  return layer;
}

std::optional<LinkLayer> read_link_header(LinkHeader link, Bytes bytes, Wrapping& wrapping) {
  wrapping.has_ethernet = link == LinkHeader::ethernet;
  switch (link) {
    case LinkHeader::ethernet:
      if (bytes.size() < wire::ethernet_bytes) return std::nullopt;
      return LinkLayer{.destination = load<MacAddress>(bytes.data()),
                       .source = load<MacAddress>(&bytes[6]),
                       .type = load_be16(&bytes[12]),
                       .payload = bytes.subspan(wire::ethernet_bytes),
                       .plain = bytes};
    case LinkHeader::cooked_v1: {
      if (bytes.size() < sizeof(sll_header)) return std::nullopt;
      const auto header = load<sll_header>(bytes.data());
      wrapping.outgoing = be16toh(header.sll_pkttype) == LINUX_SLL_OUTGOING;
      return cooked_layer<sll_header>(bytes, be16toh(header.sll_protocol), be16toh(header.sll_halen), header.sll_addr);
    }
    case LinkHeader::cooked_v2: {
      if (bytes.size() < sizeof(sll2_header)) return std::nullopt;
      const auto header = load<sll2_header>(bytes.data());
      wrapping.outgoing = header.sll2_pkttype == LINUX_SLL_OUTGOING;
      wrapping.interface = be32toh(header.sll2_if_index);
      return cooked_layer<sll2_header>(bytes, be16toh(header.sll2_protocol), header.sll2_halen, header.sll2_addr);
    }
    case LinkHeader::loopback:
      if (bytes.size() < loopback_header_bytes) return std::nullopt;
      bytes = bytes.subspan(loopback_header_bytes);
      break;
    case LinkHeader::none:
      break;
    case LinkHeader::wireless:
      return wireless_layer(bytes);
    case LinkHeader::infiniband:
    case LinkHeader::other:
      return std::nullopt;
  }
  return LinkLayer{.type = ether_type_of_ip(bytes), .payload = bytes};
}

/// Arista's switches put a time stamp of 64 or 48 bits in front of the EtherType.
void skip_time_stamp(LinkLayer& layer) {
  if (layer.type != arista_type || layer.payload.size() < 14 || load_be16(layer.payload.data()) != 1) return;
  const std::size_t type_at = (layer.payload[3] & 0xF0) == 0x20 ? 10 : 12;
  layer.type = load_be16(&layer.payload[type_at]);
  layer.payload = layer.payload.subspan(type_at + 2);
  layer.plain = {};
}

/// Keeps the last tag. False if there are too many.
bool read_vlan_tags(LinkLayer& layer, Wrapping& wrapping) {
  wrapping.outer_tags = 0;
  wrapping.outer_vlan = {};
  skip_time_stamp(layer);
  while (is_vlan_tag(layer.type) && layer.payload.size() >= wire::vlan_tag_bytes) {
    if (layer.tag || layer.type != wire::ether_type::vlan) layer.plain = {};
    if (layer.tag && ++wrapping.outer_tags == 1)
      wrapping.outer_vlan = {static_cast<std::uint16_t>(*layer.tag & 0xFFF),
                             static_cast<std::uint8_t>(*layer.tag >> 13)};
    if (wrapping.outer_tags == Unwrapper::max_tags) return false;
    layer.tag = load_be16(layer.payload.data());
    layer.type = load_be16(&layer.payload[2]);
    layer.payload = layer.payload.subspan(wire::vlan_tag_bytes);
    skip_time_stamp(layer);
  }
  return true;
}

/// Without Ethernet's padding and FCS. Of a fragmented packet, only the first piece has one.
std::optional<IpPayload> ip_payload(std::uint16_t type, Bytes packet) {
  const bool is_v4 = type == wire::ether_type::ipv4;
  if ((!is_v4 && type != wire::ether_type::ipv6) || packet.size() < wire::ipv4_bytes) return std::nullopt;
  const std::size_t header = is_v4 ? (packet[0] & 0xF) * 4 : wire::ipv6_bytes;
  if (is_v4 && (header < wire::ipv4_bytes || (load_be16(&packet[6]) & 0x1FFF) != 0)) return std::nullopt;
  const std::size_t end = std::min(packet.size(), claimed_packet_size(type, packet));
  if (end < header) return std::nullopt;
  return IpPayload{packet[is_v4 ? 9 : 6], packet.subspan(header, end - header)};
}

std::optional<Mirrored> inside_erspan_3(Bytes erspan) {
  constexpr unsigned ip_frame_type = 2;
  if (erspan.size() < 12) return std::nullopt;
  const std::size_t header = (erspan[11] & 1) != 0 ? 20 : 12;  // with the platform's own subheader
  if (erspan.size() < header) return std::nullopt;
  return Mirrored{Mirror::erspan_3, load_be16(&erspan[2]) & 0x3FFU,
                  (erspan[10] >> 2 & 0x1F) == ip_frame_type ? LinkHeader::none : LinkHeader::ethernet,
                  erspan.subspan(header)};
}

std::optional<Mirrored> inside_gre(Bytes gre) {
  constexpr std::uint16_t routing_or_version = 0x4007;
  if (gre.size() < 4 || (load_be16(gre.data()) & routing_or_version) != 0) return std::nullopt;
  const bool has_key = (gre[0] & 0x20) != 0;
  const bool has_sequence = (gre[0] & 0x10) != 0;
  const std::size_t key = (gre[0] & 0x80) != 0 ? 8 : 4;
  const std::size_t header = key + (has_key ? 4 : 0) + (has_sequence ? 4 : 0);
  if (gre.size() < header) return std::nullopt;
  const std::uint32_t id = has_key ? load_be32(&gre[key]) : 0;
  const Bytes rest = gre.subspan(header);
  switch (load_be16(&gre[2])) {
    case gre_type::ethernet:
      return Mirrored{Mirror::gre, id, LinkHeader::ethernet, rest};
    case wire::ether_type::ipv4:
    case wire::ether_type::ipv6:
      return Mirrored{Mirror::gre, id, LinkHeader::none, rest};
    case gre_type::erspan:
      // Only the sequence number tells type II from type I, which has no header.
      if (!has_sequence) return Mirrored{Mirror::erspan_1, 0, LinkHeader::ethernet, rest};
      if (rest.size() < 8) return std::nullopt;
      return Mirrored{Mirror::erspan_2, load_be16(&rest[2]) & 0x3FFU, LinkHeader::ethernet, rest.subspan(8)};
    case gre_type::erspan_3:
      return inside_erspan_3(rest);
    case gre_type::spectrum:
      if (rest.size() < spectrum_header_bytes) return std::nullopt;
      return Mirrored{Mirror::spectrum, 0, LinkHeader::ethernet, rest.subspan(spectrum_header_bytes)};
    default:
      return std::nullopt;
  }
}

std::optional<Mirrored> inside_geneve(Bytes geneve) {
  const std::size_t header = 8 + std::size_t{geneve[0]} * 4;
  if (geneve[0] >> 6 != 0 || geneve.size() < header) return std::nullopt;
  return Mirrored{Mirror::geneve, load_be24(&geneve[4]),
                  load_be16(&geneve[2]) == gre_type::ethernet ? LinkHeader::ethernet : LinkHeader::none,
                  geneve.subspan(header)};
}

/// The first sample of RoCE. The size of a sample stands in front of it, and other records follow it.
std::optional<Mirrored> inside_sflow(Bytes sflow, std::uint16_t roce_port) {
  const std::optional<FoundPacket> found = search_for_roce(sflow, roce_port);
  if (!found || found->offset < wire::ethernet_bytes + wire::vlan_tag_bytes + 4) return std::nullopt;
  const bool is_tagged = load_be16(&sflow[found->offset - 6]) == wire::ether_type::vlan;
  const std::size_t start = found->offset - wire::ethernet_bytes - (is_tagged ? wire::vlan_tag_bytes : 0);
  const std::size_t size = std::min<std::size_t>(load_be32(&sflow[start - 4]), sflow.size() - start);
  return Mirrored{Mirror::sflow, 0, LinkHeader::ethernet, sflow.subspan(start, size)};
}

std::optional<Mirrored> inside_mirror(const LinkLayer& layer, std::uint16_t roce_port) {
  const std::optional<IpPayload> ip = ip_payload(layer.type, layer.payload);
  if (!ip) return std::nullopt;
  if (ip->protocol == gre_protocol) return inside_gre(ip->bytes);
  if (ip->protocol != wire::ip_protocol::udp || ip->bytes.size() < wire::udp_bytes + vxlan_bytes) return std::nullopt;
  const std::uint16_t port = load_be16(&ip->bytes[2]);
  const Bytes data = ip->bytes.subspan(wire::udp_bytes);
  if (port == roce_port) return std::nullopt;
  if (port == geneve_port) return inside_geneve(data);
  if (port == sflow_port) return inside_sflow(data, roce_port);
  if ((port != vxlan_port && port != linux_vxlan_port) || (data[0] & 0x08) == 0) return std::nullopt;
  return Mirrored{Mirror::vxlan, load_be24(&data[4]), LinkHeader::ethernet, data.subspan(vxlan_bytes)};
}

/// Whether to search this layer for a tunnelled RoCE packet. Inside TCP or RoCE, a match would be only a program's
/// data.
bool may_be_wrapping(const LinkLayer& layer, std::uint16_t roce_port) {
  if (layer.type == wire::ether_type::roce_v1 || layer.type == wire::ether_type::mac_control) return false;
  const std::optional<IpPayload> ip = ip_payload(layer.type, layer.payload);
  if (!ip) return true;
  if (ip->protocol == IPPROTO_TCP || ip->protocol == IPPROTO_ICMP || ip->protocol == IPPROTO_ICMPV6) return false;
  if (ip->protocol != wire::ip_protocol::udp || ip->bytes.size() < 4) return true;
  const std::uint16_t port = load_be16(&ip->bytes[2]);
  return port != roce_port && port != wire::roce_udp_port;
}

/// Takes off every header that is known. Sets `frame.wrapping`.
std::optional<LinkLayer> innermost_layer(CapturedFrame& frame) {
  Mirrored inner{.link = frame.wrapping.link, .bytes = frame.bytes};
  for (unsigned depth = 0; depth <= Unwrapper::max_mirrors; ++depth) {
    std::optional<LinkLayer> layer = read_link_header(inner.link, inner.bytes, frame.wrapping);
    if (!layer || !read_vlan_tags(*layer, frame.wrapping)) break;
    const std::optional<Mirrored> mirrored = inside_mirror(*layer, frame.udp_port);
    if (!mirrored) {
      frame.wrapping.mirror = inner.mirror;
      frame.wrapping.mirror_id = inner.id;
      return layer;
    }
    inner = *mirrored;
  }
  return std::nullopt;
}

std::optional<LinkLayer> searched_layer(CapturedFrame& frame) {
  const std::optional<FoundPacket> found = search_for_roce(frame.bytes, frame.udp_port);
  if (!found) return std::nullopt;
  LinkLayer layer{.type = found->ether_type, .payload = frame.bytes.subspan(found->offset)};
  const Bytes before = frame.bytes.first(found->offset);
  if (before.size() >= 6 && load_be16(before.last(6).data()) == wire::ether_type::vlan &&
      load_be16(before.last(2).data()) == layer.type)
    layer.tag = load_be16(before.last(4).data());
  frame.wrapping.has_ethernet = false;
  frame.wrapping.unknown_bytes = found->offset;
  return layer;
}

void rebuild_frame(const LinkLayer& layer, std::vector<std::uint8_t>& frame) {
  const std::size_t header = wire::ethernet_bytes + (layer.tag ? wire::vlan_tag_bytes : 0);
  frame.resize(header + layer.payload.size());
  wire::write_ethernet(frame.data(), {layer.destination, layer.source, {}, wire::ether_type::vlan});
  if (layer.tag) store_be16(&frame[wire::ethernet_bytes], *layer.tag);
  store_be16(&frame[header - 2], layer.type);
  std::ranges::copy(layer.payload, frame.data() + header);
}

}  // namespace

std::string Wrapping::to_string() const {
  std::vector<std::string> parts;
  if (link == LinkHeader::cooked_v1) parts.emplace_back(outgoing ? "sent" : "received");
  if (link == LinkHeader::cooked_v2)
    parts.push_back(fmt::format("{} on interface {}", outgoing ? "sent" : "received", interface));
  if (mirror == Mirror::gre) parts.push_back(mirror_id == 0 ? "GRE" : fmt::format("GRE key {}", mirror_id));
  if (mirror == Mirror::erspan_1) parts.emplace_back("ERSPAN I");
  if (mirror == Mirror::erspan_2) parts.push_back(fmt::format("ERSPAN II session {}", mirror_id));
  if (mirror == Mirror::erspan_3) parts.push_back(fmt::format("ERSPAN III session {}", mirror_id));
  if (mirror == Mirror::vxlan) parts.push_back(fmt::format("VXLAN {}", mirror_id));
  if (mirror == Mirror::geneve) parts.push_back(fmt::format("Geneve {}", mirror_id));
  if (mirror == Mirror::spectrum) parts.emplace_back("Spectrum mirror");
  if (mirror == Mirror::sflow) parts.emplace_back("sFlow sample");
  if (unknown_bytes != 0) parts.push_back(fmt::format("behind {} bytes of other headers", unknown_bytes));
  if (outer_tags != 0) parts.push_back(fmt::format("outer VLAN {}", outer_vlan.id));
  return parts.empty() ? "" : joined(parts);
}

std::size_t claimed_packet_size(std::uint16_t ether_type, Bytes network) {
  if (network.size() < 6) return 0;
  if (ether_type == wire::ether_type::ipv4) return load_be16(&network[2]);
  const bool like_ipv6 = ether_type == wire::ether_type::ipv6 || ether_type == wire::ether_type::roce_v1;
  return like_ipv6 ? wire::ipv6_bytes + load_be16(&network[4]) : 0;
}

void take_short_frame_as_cut(CapturedFrame& frame) {
  wire::Ethernet ethernet;
  if (!wire::parse_ethernet(frame.bytes, ethernet)) return;
  const std::size_t header = frame.bytes.size() - ethernet.payload.size();
  frame.original_size = std::max(frame.original_size, header + claimed_packet_size(ethernet.type, ethernet.payload));
}

std::optional<UdpDatagram> udp_in(const wire::Ethernet& ethernet) {
  const std::optional<IpPayload> ip = ip_payload(ethernet.type, ethernet.payload);
  if (!ip || ip->protocol != wire::ip_protocol::udp || ip->bytes.size() < wire::udp_bytes) return std::nullopt;
  return UdpDatagram{load_be16(&ip->bytes[2]), ip->bytes.subspan(wire::udp_bytes)};
}

void Unwrapper::unwrap(CapturedFrame& frame) {
  std::optional<LinkLayer> layer = innermost_layer(frame);
  bool is_tunnelled = frame.wrapping.mirror != Mirror::none;
  if (layer ? may_be_wrapping(*layer, frame.udp_port) : frame.wrapping.link != LinkHeader::wireless) {
    if (const std::optional<LinkLayer> found = searched_layer(frame)) {
      is_tunnelled |= layer && claimed_packet_size(layer->type, layer->payload) != 0;
      layer = found;
    }
  }
  if (!layer) {
    if (frame.wrapping.link != LinkHeader::ethernet) frame.bytes = {};
    return;
  }
  const std::size_t missing = frame.original_size - frame.bytes.size();
  if (layer->plain.empty()) rebuild_frame(*layer, rebuilt_);
  frame.bytes = layer->plain.empty() ? rebuilt_ : layer->plain;
  frame.original_size = frame.bytes.size() + missing;
  // Switches shorten their copies, and not all of them set ERSPAN's flag for it.
  if (is_tunnelled) take_short_frame_as_cut(frame);
}

}  // namespace uroce::inspect
