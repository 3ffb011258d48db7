#pragma once

#include <optional>

#include <uroce/base/bytes.hpp>

namespace uroce::inspect {

struct FoundPacket {
  /// Of its IP header or GRH.
  std::size_t offset = 0;
  std::uint16_t ether_type = 0;
};

/// The first RoCE packet anywhere in `bytes`, told by header fields that agree with one another. Switches, taps and
/// tunnels have too many headers of their own to know them all. A packet that an ICMP error quotes does not count.
std::optional<FoundPacket> search_for_roce(Bytes bytes, std::uint16_t udp_port);

}  // namespace uroce::inspect
