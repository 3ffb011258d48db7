#pragma once

#include <map>

#include <uroce/fabric/packet.hpp>
#include <uroce/wire/telemetry.hpp>

// All that the fabric reads and writes of a frame.
namespace uroce::fabric {

/// Spreads every bit of its argument over the result.
constexpr std::uint64_t scramble(std::uint64_t value) {
  value = (value ^ (value >> 32)) * 0x9E3779B97F4A7C15;
  value = (value ^ (value >> 29)) * 0x9E3779B97F4A7C15;
  return value ^ (value >> 32);
}

/// Sets CE. False if the frame is not ECN-capable IP, or has it already.
bool mark_congested(MutableBytes frame);

/// Whether it is a RoCE packet with a connected QP's data.
bool carries_data(Bytes frame);
/// Cuts an MRC packet after its headers, and moves it to the class of trimmed packets.
void trim_packet(Packet& packet, bool at_last_hop);
/// Adds a port's state to a Telemetry Request that is undamaged and has room.
void add_telemetry(MutableBytes frame, const wire::Telemetry::Hop& hop);

/// Which host has which address. Every switch knows at once what one has learned.
class AddressTable {
 public:
  explicit AddressTable(std::size_t hosts) : entries_(std::bit_ceil(std::max<std::size_t>(4 * hosts, 1 << 14))) {}

  /// ARP and neighbour discovery then ask only that host for this address.
  void add(NodeId host, const MacAddress& mac, const IpAddress& address);
  /// Learns the sender's MAC address, and fills in the packet's destination, priority, flow and kind. False if the
  /// frame ends inside its Ethernet header.
  bool classify(NodeId sender, Packet& packet);

 private:
  struct MacEntry {
    std::uint64_t mac = 0;
    NodeId host = Packet::every_host;
  };
  /// Where the address is, or would go.
  std::size_t place_of(std::uint64_t mac) const;
  void learn(NodeId host, const MacAddress& mac);
  NodeId destination_of(const wire::Ethernet& ethernet) const;

  /// It is cleared when it is half full.
  std::vector<MacEntry> entries_;
  std::size_t learned_ = 0;
  std::map<IpAddress, NodeId> by_address_;
};

}  // namespace uroce::fabric
