#pragma once

#include <optional>
#include <string>

#include <uroce/base/bytes.hpp>
#include <uroce/base/time.hpp>
#include <uroce/wire/ethernet.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::inspect {

/// What a capture has in front of the network header.
enum class LinkHeader : std::uint8_t { ethernet, cooked_v1, cooked_v2, loopback, none, infiniband, wireless, other };
enum class Mirror : std::uint8_t { none, gre, erspan_1, erspan_2, erspan_3, vxlan, geneve, spectrum, sflow };

/// What was taken off a frame. One packet that a capture shows at two places differs in this.
struct Wrapping {
  LinkHeader link = LinkHeader::ethernet;
  /// Cooked forms: the capturing host was sending the frame.
  bool outgoing = false;
  /// The second cooked form: the kernel's index of the interface. ERF: the card's port.
  std::uint32_t interface = 0;
  /// Which of a pcapng file's interfaces.
  std::uint32_t capture_interface = 0;
  /// The size of the headers in front of the packet, where not all of them are known.
  std::uint32_t unknown_bytes = 0;
  /// How many VLAN tags stood before the one that is kept, and the first of them.
  std::uint8_t outer_tags = 0;
  Vlan outer_vlan{};
  /// The innermost, with its ERSPAN session, VXLAN or Geneve network or GRE key.
  Mirror mirror = Mirror::none;
  std::uint32_t mirror_id = 0;
  /// False where the Ethernet header is made up, wholly or but for its source.
  bool has_ethernet = true;

  /// "ERSPAN II session 7, outer VLAN 200". Empty for a plain Ethernet frame.
  std::string to_string() const;
  bool operator==(const Wrapping&) const = default;
};

struct CapturedFrame {
  bool is_infiniband() const { return wrapping.link == LinkHeader::infiniband; }

  /// From 1, as in Wireshark.
  std::uint64_t number = 0;
  /// Since the Unix epoch.
  Time time{};
  /// The innermost Ethernet frame, with one VLAN tag at most. Addresses that the capture lacks are zero. Or a native
  /// InfiniBand packet, from its LRH on.
  Bytes bytes{};
  /// More than `bytes.size()` where a snap length or a mirror cut the frame.
  std::size_t original_size = 0;
  Wrapping wrapping{};
  /// The frame is RoCEv2 if it is for this port.
  std::uint16_t udp_port = wire::roce_udp_port;
  /// As the container numbers it.
  std::uint16_t link_type = 1;
  /// Its opcode is in the vendors' range, and not uroce's.
  bool is_vendors = false;
};

}  // namespace uroce::inspect
