#include "dissection.hpp"

#include <algorithm>
#include <array>

#include "summary.hpp"

namespace uroce::inspect {
namespace {

constexpr std::size_t longest_ip_frame = wire::ethernet_bytes + wire::vlan_tag_bytes + wire::ipv6_bytes + UINT16_MAX;

Fault check_ip_checksum(const wire::Packet& packet) {
  const std::uint8_t* header = packet.covered.data();
  if (packet.encapsulation != wire::Encapsulation::ipv4 || wire::ipv4_checksum_ok(header)) return {};
  auto repaired = load<std::array<std::uint8_t, wire::ipv4_bytes>>(header);
  wire::update_ipv4_checksum(repaired.data());
  return {Drop::bad_ip_checksum, load_be16(header + 10), load_be16(&repaired[10])};
}

std::optional<wire::Pause> any_pause_in(const wire::Ethernet& ethernet) {
  const Bytes body = ethernet.payload;
  if (body.size() < 4 || load_be16(body.data()) != wire::link_pause_opcode) return wire::parse_pause(ethernet);
  wire::Pause pause;
  for (unsigned priority = 0; priority < wire::priority_count; ++priority) pause.set(priority, load_be16(&body[2]));
  return pause;
}

}  // namespace

Dissection::Dissection(Bytes captured, std::size_t original_size, std::uint16_t udp_port)
    : captured_(captured), original_size_(original_size) {
  // Zeros stand in for what the snap length cut, so that the lengths can still be judged.
  Bytes frame = captured;
  if (const std::size_t size = std::min(original_size, longest_ip_frame); size > captured.size()) {
    restored_.resize(size);
    std::ranges::copy(captured, restored_.begin());
    frame = restored_;
  }
  if (!wire::parse_ethernet(frame, packet_.ethernet)) return;
  if (wire::Ethernet uncut;
      packet_.ethernet.type == wire::ether_type::mac_control && wire::parse_ethernet(captured, uncut))
    pause_ = any_pause_in(uncut);
  fault_ = wire::parse_roce_on_port(packet_, udp_port);
  is_roce_ = fault_.reason != Drop::not_roce;
  if (!is_roce_) return;

  const std::size_t network = packet_.ethernet.payload.data() - frame.data();
  const std::size_t bth = network + wire::bth_offset(packet_.encapsulation);
  const auto lacks = [&](std::size_t end) { return captured.size() < std::min(end, frame.size()); };
  if (lacks(bth + wire::bth_bytes)) {
    cut_ = true;
    packet_.has_bth = false;
    fault_ = {};  // it may be a fault of the zeros
    return;
  }
  cut_ = !packet_.covered.empty() && lacks(network + packet_.covered.size() + wire::icrc_bytes);
  has_headers_ = !fault_ && !lacks(bth + packet_.headers.info().header_bytes);
  if (!fault_) fault_ = check_ip_checksum(packet_);
}

IcrcVerdict Dissection::icrc() const {
  if (cut_ || packet_.covered.empty()) return IcrcVerdict::not_checked;
  return packet_.icrc == packet_.expected_icrc() ? IcrcVerdict::good : IcrcVerdict::bad;
}

std::string Dissection::source() const {
  return packet_.has_bth ? packet_.ip.source.to_string() : packet_.ethernet.source.to_string();
}

std::string Dissection::destination() const {
  return packet_.has_bth ? packet_.ip.destination.to_string() : packet_.ethernet.destination.to_string();
}

std::string Dissection::summary() const {
  if (pause_) return summarise(*pause_);
  if (!is_roce_) return "not RoCE";
  if (!packet_.has_bth) return "RoCE with no readable BTH";
  const bool message_cut = cut_ && packet_.headers.dest_qp == wire::cm_qp;
  return has_headers_ && !message_cut ? summarise(packet_) : summarise_bth(packet_.headers);
}

}  // namespace uroce::inspect
