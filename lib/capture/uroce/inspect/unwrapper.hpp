#pragma once

#include <vector>

#include <uroce/inspect/captured_frame.hpp>

namespace uroce::inspect {

namespace tag_type {
inline constexpr std::uint16_t service = 0x88A8;
/// What switches used for an outer tag before 802.1ad.
inline constexpr std::uint16_t early_service = 0x9100;
}  // namespace tag_type

constexpr bool is_vlan_tag(std::uint16_t type) {
  return type == wire::ether_type::vlan || type == tag_type::service || type == tag_type::early_service;
}

/// How long the IP packet or GRH that starts at `network` says it is, or 0 if it does not say.
std::size_t claimed_packet_size(std::uint16_t ether_type, Bytes network);
/// For sources that do not record a frame's size: a frame that is shorter than its IP length was cut.
void take_short_frame_as_cut(CapturedFrame& frame);

struct UdpDatagram {
  std::uint16_t destination_port = 0;
  Bytes payload{};
};
/// The datagram in an Ethernet frame, as far as it is there.
std::optional<UdpDatagram> udp_in(const wire::Ethernet& ethernet);

/// Finds the Ethernet frame in what a capture holds. It copies only where it must make a header.
class Unwrapper {
 public:
  /// Beyond these, a packet is searched for, as behind any header that is not known.
  static constexpr unsigned max_tags = 8;
  static constexpr unsigned max_mirrors = 4;

  /// `frame.bytes` start with `frame.wrapping.link`, and are then valid until the next call.
  void unwrap(CapturedFrame& frame);

 private:
  std::vector<std::uint8_t> rebuilt_;
};

}  // namespace uroce::inspect
