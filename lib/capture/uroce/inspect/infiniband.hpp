#pragma once

#include <string>
#include <vector>

#include <uroce/wire/packet.hpp>

// Native InfiniBand, as ibdump captures it: a local route header (LRH) stands where RoCE has Ethernet's.
namespace uroce::inspect {

inline constexpr std::size_t lrh_bytes = 8;
inline constexpr std::size_t vcrc_bytes = 2;

/// Whether a GRH follows the LRH at the start of `frame`.
inline bool has_grh(Bytes frame) { return (frame[1] & 3) == 3; }
/// From the LRH through the ICRC.
inline std::size_t infiniband_packet_size(Bytes frame) { return std::size_t{load_be16(&frame[4]) & 0x7FFU} * 4; }

/// As wire::parse_frame. With a GRH, the packet is then just like one of RoCE v1. Without, `covered` starts at the LRH
/// and the addresses stand for LIDs.
Fault parse_infiniband(Bytes frame, wire::Packet& packet);

/// What the ICRC of a packet with no GRH is computed from.
std::vector<std::uint8_t> local_icrc_input(Bytes covered);
std::uint32_t local_icrc(Bytes covered);

/// An IP address or GID as usual, or "LID 5".
std::string host_name(const IpAddress& address);

}  // namespace uroce::inspect
