#pragma once

#include <cstdint>

#include <uroce/base/bytes.hpp>
#include <uroce/wire/address.hpp>

namespace uroce {

/// An 802.1Q tag. A frame is untagged when both fields are 0.
struct Vlan {
  std::uint16_t id = 0;
  std::uint8_t priority = 0;

  bool tagged() const { return id != 0 || priority != 0; }
  bool operator==(const Vlan&) const = default;
};

}  // namespace uroce

namespace uroce::wire {

namespace ether_type {
inline constexpr std::uint16_t ipv4 = 0x0800;
inline constexpr std::uint16_t arp = 0x0806;
inline constexpr std::uint16_t vlan = 0x8100;
inline constexpr std::uint16_t ipv6 = 0x86DD;
inline constexpr std::uint16_t mac_control = 0x8808;
inline constexpr std::uint16_t roce_v1 = 0x8915;
}  // namespace ether_type

inline constexpr std::size_t ethernet_bytes = 14;
inline constexpr std::size_t vlan_tag_bytes = 4;
inline constexpr std::size_t fcs_bytes = 4;
/// Without the FCS.
inline constexpr std::size_t min_frame_bytes = 60;

struct Ethernet {
  MacAddress destination{};
  MacAddress source{};
  Vlan vlan{};
  std::uint16_t type = 0;
  Bytes payload{};
};

/// False when the frame ends inside the header.
inline bool parse_ethernet(Bytes frame, Ethernet& ethernet) {
  if (frame.size() < ethernet_bytes) return false;
  ethernet.destination = load<MacAddress>(frame.data());
  ethernet.source = load<MacAddress>(&frame[6]);
  ethernet.vlan = {};
  ethernet.type = load_be16(&frame[12]);
  ethernet.payload = frame.subspan(ethernet_bytes);
  if (ethernet.type != ether_type::vlan) return true;
  if (ethernet.payload.size() < vlan_tag_bytes) return false;
  const std::uint16_t tag = load_be16(&frame[14]);
  ethernet.vlan = {static_cast<std::uint16_t>(tag & 0xFFF), static_cast<std::uint8_t>(tag >> 13)};
  ethernet.type = load_be16(&frame[16]);
  ethernet.payload = ethernet.payload.subspan(vlan_tag_bytes);
  return true;
}

/// Writes the header alone, and returns its size.
inline std::size_t write_ethernet(std::uint8_t* frame, const Ethernet& ethernet) {
  store(frame, ethernet.destination);
  store(frame + 6, ethernet.source);
  const std::size_t tag_bytes = ethernet.vlan.tagged() ? vlan_tag_bytes : 0;
  if (tag_bytes != 0) {
    store_be16(frame + 12, ether_type::vlan);
    store_be16(frame + 14, (ethernet.vlan.priority << 13) | ethernet.vlan.id);
  }
  store_be16(frame + 12 + tag_bytes, ethernet.type);
  return ethernet_bytes + tag_bytes;
}

}  // namespace uroce::wire
