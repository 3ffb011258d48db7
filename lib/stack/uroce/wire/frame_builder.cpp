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
    : encapsulation_(encapsulation_of(path)) {
  static constexpr std::array ether_types{ether_type::ipv4, ether_type::ipv6, ether_type::roce_v1};
  const bool has_udp = encapsulation_ != Encapsulation::grh;
  network_ = write_ethernet(template_.data(), {path.destination_mac, path.source_mac, path.vlan,
                                               ether_types[static_cast<std::size_t>(encapsulation_)]});
  bth_ = network_ + bth_offset(encapsulation_);

  std::uint8_t* network = &template_[network_];
  const IpHeader header{.source = path.source,
                        .destination = path.destination,
                        .flow_label = path.flow_label != 0 ? path.flow_label : flow_label_for(local_qp, remote_qp),
                        .traffic_class = path.traffic_class,
                        .hop_limit = path.hop_limit,
                        .protocol = has_udp ? ip_protocol::udp : ip_protocol::bth};
  if (encapsulation_ == Encapsulation::ipv4) {
    write_ipv4(network, header);
    store_be16(network + 2, 0);
    store_be16(network + 10, 0);
    ipv4_word_sum_ = sum_words({network, ipv4_bytes});
  } else {
    write_ipv6(network, header);
  }
  if (has_udp) {
    std::uint8_t* udp = &template_[bth_ - udp_bytes];
    store_be16(udp, udp_source_port(header.flow_label));
    store_be16(udp + 2, roce_udp_port);
  }
}

void FrameBuilder::set_entropy(std::uint32_t entropy) {
  if (encapsulation_ != Encapsulation::grh) store_be16(&template_[bth_ - udp_bytes], entropy >> 16);
  if (encapsulation_ != Encapsulation::ipv4) store_be16(&template_[network_ + 2], entropy);
}

std::uint32_t FrameBuilder::seal_empty(std::uint8_t* frame, const std::uint8_t* payload_end) const {
  return std::max<std::uint32_t>(network_ + set_lengths(frame, payload_end - frame, 0), min_frame_bytes);
}

std::uint32_t FrameBuilder::seal_around(std::uint8_t* frame, std::uint8_t* header_end, Bytes payload) const {
  const Extent extent = finish_headers(frame, header_end - frame + payload.size(), 0);
  const Bytes pad(header_end, -payload.size() & 3);
  store<std::uint64_t>(header_end, 0);
  const std::uint32_t unpadded = extend_icrc(compute_icrc({extent.network, header_end}, encapsulation_), payload);
  store_icrc(header_end + pad.size(), pad.empty() ? unpadded : extend_icrc(unpadded, pad));
  return std::max<std::uint32_t>(extent.icrc + icrc_bytes - frame, min_frame_bytes);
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
