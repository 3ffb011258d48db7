#include "dissection.hpp"

#include <fmt/format.h>
#include <netinet/in.h>

#include <algorithm>
#include <array>

#include "infiniband.hpp"
#include "summary.hpp"
#include "vendor_opcodes.hpp"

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

wire::IpHeader ip_header_in(const wire::Ethernet& ethernet) {
  wire::IpHeader header;
  (ethernet.type == wire::ether_type::ipv4 ? wire::read_ipv4 : wire::read_ipv6)(ethernet.payload.data(), header);
  return header;
}

std::optional<wire::Pause> any_pause_in(const wire::Ethernet& ethernet) {
  const Bytes body = ethernet.payload;
  if (body.size() < 4 || load_be16(body.data()) != wire::link_pause_opcode) return wire::parse_pause(ethernet);
  wire::Pause pause;
  for (unsigned priority = 0; priority < wire::priority_count; ++priority) pause.set(priority, load_be16(&body[2]));
  return pause;
}

/// The fault of a packet to RoCE's port that has IPv6 extension headers, if this is one.
Fault check_ipv6_extensions(const wire::Ethernet& ethernet, std::uint16_t udp_port) {
  const Bytes packet = ethernet.payload;
  if (ethernet.type != wire::ether_type::ipv6 || packet.size() < wire::ipv6_bytes) return {};
  Fault fault{Drop::bad_ip_header, packet[6], wire::ip_protocol::udp};
  std::uint8_t next = packet[6];
  for (std::size_t at = wire::ipv6_bytes; at + 8 <= packet.size();) {
    if (next == wire::ip_protocol::udp) return load_be16(&packet[at + 2]) == udp_port ? fault : Fault{};
    const bool is_first_fragment = next == IPPROTO_FRAGMENT && load_be16(&packet[at + 2]) >> 3 == 0;
    if (!is_first_fragment && next != IPPROTO_HOPOPTS && next != IPPROTO_ROUTING && next != IPPROTO_DSTOPTS) break;
    if (is_first_fragment) fault = {Drop::ip_fragment};
    next = packet[at];
    at += is_first_fragment ? 8 : 8 + std::size_t{packet[at + 1]} * 8;
  }
  return {};
}

}  // namespace

Dissection::Dissection(const CapturedFrame& frame)
    : captured_(frame.bytes), original_size_(frame.original_size), wrapping_(frame.wrapping) {
  // Zeros stand in for what the snap length cut, so that the lengths can still be judged.
  if (const std::size_t size = std::min(original_size_, longest_ip_frame); size > captured_.size()) {
    restored_.resize(size);
    std::ranges::copy(captured_, restored_.begin());
  }
  const Fault fault = is_infiniband() ? parse_infiniband(this->frame(), packet_) : parse_ethernet_frame(frame.udp_port);
  is_roce_ = fault.reason != Drop::not_roce;
  fault_ = fault;
  if (is_roce_ && !has_ipv6_extension_) check_headers(frame.is_vendors);
}

Fault Dissection::parse_ethernet_frame(std::uint16_t udp_port) {
  if (!wire::parse_ethernet(frame(), packet_.ethernet)) return {Drop::not_roce};
  if (wire::Ethernet uncut;
      packet_.ethernet.type == wire::ether_type::mac_control && wire::parse_ethernet(captured_, uncut))
    pause_ = any_pause_in(uncut);
  const Fault fault = wire::parse_roce_on_port(packet_, udp_port);
  if (fault.reason != Drop::not_roce) return fault;
  if (wire::Ethernet uncut; wire::parse_ethernet(captured_, uncut)) ultra_ethernet_ = uet::Packet::in(uncut);
  if (ultra_ethernet_) packet_.ip = ip_header_in(packet_.ethernet);
  const Fault extension = check_ipv6_extensions(packet_.ethernet, udp_port);
  has_ipv6_extension_ = static_cast<bool>(extension);
  return extension ? extension : fault;
}

void Dissection::check_headers(bool is_vendors) {
  const std::size_t network = packet_.ethernet.payload.data() - frame().data();
  const std::size_t bth = network + (is_local_infiniband() ? lrh_bytes : wire::bth_offset(packet_.encapsulation));
  const auto lacks = [&](std::size_t end) { return captured_.size() < std::min(end, frame().size()); };
  if (lacks(bth + wire::bth_bytes)) {
    cut_ = true;
    packet_.has_bth = false;
    fault_ = {};  // it may be a fault of the zeros
    return;
  }
  if (fault_.reason == Drop::trimmed) {
    trimmed_from_ = std::exchange(fault_, {}).received;
    return;
  }
  cut_ = !packet_.covered.empty() && lacks(network + packet_.covered.size() + wire::icrc_bytes);
  is_foreign_ = packet_.has_bth && (is_vendors || (packet_.headers.info().operation == wire::Operation::unknown &&
                                                   !foreign_opcode_kind(packet_.headers.opcode).empty()));
  if (is_foreign_) {
    packet_.payload = {};
    const Drop reason = fault_.reason;
    if (reason == Drop::unknown_opcode || reason == Drop::bad_length || reason == Drop::bad_version) fault_ = {};
  }
  has_headers_ = !fault_ && !is_foreign_ && !lacks(bth + packet_.headers.info().header_bytes);
  if (!fault_) fault_ = check_ip_checksum(packet_);
}

std::string Dissection::fault_text() const {
  if (!has_ipv6_extension_ || fault_.reason == Drop::ip_fragment) return fault_.to_string();
  return fmt::format("it has the IPv6 extension header {}, and RoCE allows none", fault_.received);
}

IcrcVerdict Dissection::icrc() const {
  if (cut_ || packet_.covered.empty()) return IcrcVerdict::not_checked;
  return packet_.icrc == expected_icrc() ? IcrcVerdict::good : IcrcVerdict::bad;
}

std::uint32_t Dissection::expected_icrc() const {
  return is_local_infiniband() ? local_icrc(packet_.covered) : packet_.expected_icrc();
}

std::string Dissection::source() const {
  return has_addresses() ? host_name(packet_.ip.source) : packet_.ethernet.source.to_string();
}

std::string Dissection::destination() const {
  return has_addresses() ? host_name(packet_.ip.destination) : packet_.ethernet.destination.to_string();
}

std::string Dissection::summary() const {
  if (pause_) return summarise(*pause_);
  if (ultra_ethernet_) return ultra_ethernet_->summary();
  if (!is_roce_) return "not RoCE";
  if (trimmed_from_) return summarise_trimmed(packet_.headers);
  if (!packet_.has_bth) return "RoCE with no readable BTH";
  if (const std::uint8_t opcode = packet_.headers.opcode; is_foreign_)
    return fmt::format("{}, opcode {:#04x}, PSN {}", foreign_opcode_kind(opcode), opcode, packet_.headers.psn.value());
  const bool message_cut = cut_ && packet_.headers.dest_qp == wire::cm_qp;
  return has_headers_ && !message_cut ? summarise(packet_) : summarise_bth(packet_.headers);
}

}  // namespace uroce::inspect
