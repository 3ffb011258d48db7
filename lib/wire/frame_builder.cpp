#include "frame_builder.hpp"

#include <uroce/wire/frame.hpp>

namespace uroce::wire {
namespace {

Encapsulation encapsulation_of(const Path& path) {
  if (path.version == RoceVersion::v1) return Encapsulation::grh;
  return path.destination.is_v4() ? Encapsulation::ipv4 : Encapsulation::ipv6;
}

}  // namespace

FrameBuilder::FrameBuilder(const Path& path, std::uint32_t local_qp, std::uint32_t remote_qp)
    : traffic_class_(path.traffic_class), hop_limit_(path.hop_limit), encapsulation_(encapsulation_of(path)) {
  static constexpr std::array ether_types{ether_type::ipv4, ether_type::ipv6, ether_type::roce_v1};
  const bool has_udp = encapsulation_ != Encapsulation::grh;
  network_ = write_ethernet(template_.data(), {path.destination_mac, path.source_mac, path.vlan,
                                               ether_types[static_cast<std::size_t>(encapsulation_)]});
  bth_ = network_ + bth_offset(encapsulation_);

  std::uint8_t* network = &template_[network_];
  const IpHeader header{.source = path.source,
                        .destination = path.destination,
                        .flow_label = path.flow_label != 0 ? path.flow_label : flow_label_for(local_qp, remote_qp),
                        .traffic_class = traffic_class_,
                        .hop_limit = hop_limit_,
                        .protocol = has_udp ? ip_protocol::udp : ip_protocol::bth};
  if (encapsulation_ == Encapsulation::ipv4) {
    write_ipv4(network, header);
    store_be16(network + 2, 0);
    store_be16(network + 10, 0);
    first_word_or_sum_ = sum_words({network, ipv4_bytes});
    network[1] = network[8] = network[10] = network[11] = 0xFF;
  } else {
    write_ipv6(network, header);
    first_word_or_sum_ = load_be32(network);
    store_be32(network, 0x6FFFFFFF);
    network[7] = 0xFF;
  }
  if (has_udp) {
    std::uint8_t* udp = &template_[bth_ - udp_bytes];
    store_be16(udp, udp_source_port(header.flow_label));
    store_be16(udp + 2, roce_udp_port);
    store_be16(udp + 6, 0xFFFF);
  }
}

std::uint32_t FrameBuilder::finish(std::uint8_t* frame, std::uint32_t length, std::uint8_t fecn_becn,
                                   auto add_icrc) const {
  std::uint8_t* network = frame + network_;
  std::uint8_t* bth = frame + bth_;
  if (encapsulation_ == Encapsulation::ipv4) {
    store_be16(network + 2, length);
    store_be16(bth - 4, length - ipv4_bytes);
    add_icrc(network);
    network[1] = traffic_class_;
    network[8] = hop_limit_;
    store_be16(network + 10, finish_checksum(first_word_or_sum_ + length));
    store_be16(bth - 2, 0);
  } else {
    const bool has_udp = encapsulation_ == Encapsulation::ipv6;
    store_be16(network + 4, length - ipv6_bytes);
    if (has_udp) store_be16(bth - 4, length - ipv6_bytes);
    add_icrc(network);
    store_be32(network, first_word_or_sum_);
    network[7] = hop_limit_;
    if (has_udp) store_be16(bth - 2, 0);
  }
  bth[4] = fecn_becn;
  return std::max<std::uint32_t>(network_ + length, min_frame_bytes);
}

std::uint32_t FrameBuilder::seal(std::uint8_t* frame, std::uint8_t* payload_end, std::uint8_t fecn_becn) const {
  std::uint8_t* icrc = payload_end + ((frame + bth_ - payload_end) & 3);
  const std::uint32_t length = icrc + icrc_bytes - (frame + network_);
  return finish(frame, length, fecn_becn, [=](std::uint8_t* network) {
    store<std::uint64_t>(payload_end, 0);  // the pad, and Ethernet's own after the shortest packet
    store_icrc(icrc, icrc_of_masked({network, icrc}));
  });
}

std::uint32_t FrameBuilder::seal_around(std::uint8_t* frame, std::uint8_t* header_end, Bytes payload) const {
  std::uint8_t* icrc = header_end + (-payload.size() & 3);
  const std::uint32_t length = icrc + icrc_bytes - (frame + network_) + payload.size();
  return finish(frame, length, 0, [=](std::uint8_t* network) {
    store<std::uint64_t>(header_end, 0);
    const std::uint32_t unpadded = extend_icrc(icrc_of_masked({network, header_end}), payload);
    store_icrc(icrc, icrc == header_end ? unpadded : extend_icrc(unpadded, {header_end, icrc}));
  });
}

std::vector<std::uint8_t> make_frame(const Path& path, const Headers& headers, Bytes payload) {
  std::vector<std::uint8_t> frame(max_frame_bytes - max_path_mtu + payload.size() + sizeof(std::uint64_t));
  frame.resize(FrameBuilder(path, headers.source_qp, headers.dest_qp).build(frame.data(), headers, payload));
  return frame;
}

std::uint32_t build_cnp(std::uint8_t* frame, const Path& path, std::uint32_t dest_qp) {
  static constexpr std::array<std::uint8_t, cnp_payload_bytes> reserved{};
  return FrameBuilder(path, dest_qp, dest_qp)
      .build(frame, {.opcode = op::cnp, .migrated = false, .becn = true, .dest_qp = dest_qp}, reserved);
}

}  // namespace uroce::wire
