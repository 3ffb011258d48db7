#include "infiniband.hpp"

namespace uroce::inspect {
namespace {

/// IPv6's discard prefix, which no host has.
constexpr std::uint64_t lid_prefix = 0x0100'0000'0000'0000;

IpAddress address_of_lid(const std::uint8_t* lid) {
  IpAddress address;
  store_be64(address.bytes.data(), lid_prefix);
  store_be16(&address.bytes[14], load_be16(lid));
  return address;
}

}  // namespace

Fault parse_infiniband(Bytes frame, wire::Packet& packet) {
  constexpr std::uint8_t has_transport = 2;
  if (frame.size() < lrh_bytes || (frame[1] & has_transport) == 0) return {Drop::not_roce};
  const std::size_t total = infiniband_packet_size(frame);
  if (has_grh(frame)) {
    packet.ethernet.type = wire::ether_type::roce_v1;
    packet.ethernet.payload = frame.subspan(lrh_bytes);
    const Fault fault = wire::parse_roce(packet);
    const std::size_t by_grh = lrh_bytes + packet.covered.size() + wire::icrc_bytes;
    return fault || total == by_grh ? fault : Fault{Drop::truncated, by_grh, total};
  }

  constexpr std::size_t least = lrh_bytes + wire::bth_bytes + wire::icrc_bytes;
  packet.encapsulation = wire::Encapsulation::grh;
  packet.ethernet.payload = frame;
  if (frame.size() < lrh_bytes + wire::bth_bytes) return {Drop::truncated, frame.size(), least};
  packet.ip.destination = address_of_lid(&frame[2]);
  packet.ip.source = address_of_lid(&frame[6]);
  wire::read_bth(&frame[lrh_bytes], packet.headers);
  packet.has_bth = true;
  if (total > frame.size()) return {Drop::truncated, frame.size(), total};
  if (total < least) return {Drop::truncated, total, least};
  packet.covered = frame.first(total - wire::icrc_bytes);
  packet.icrc = wire::load_icrc(&frame[packet.covered.size()]);
  return wire::parse_after_bth(packet.covered.subspan(lrh_bytes), packet);
}

std::vector<std::uint8_t> local_icrc_input(Bytes covered) {
  std::vector<std::uint8_t> input(covered.begin(), covered.end());
  input.at(0) |= 0xF0;
  input.at(lrh_bytes + 4) = 0xFF;
  return input;
}

std::uint32_t local_icrc(Bytes covered) {
  const std::vector<std::uint8_t> input = local_icrc_input(covered);
  return wire::extend_icrc(0, input);
}

std::string host_name(const IpAddress& address) {
  const bool is_lid = load_be64(address.bytes.data()) == lid_prefix && load_be64(&address.bytes[8]) <= UINT16_MAX;
  return is_lid ? "LID " + std::to_string(load_be16(&address.bytes[14])) : address.to_string();
}

}  // namespace uroce::inspect
