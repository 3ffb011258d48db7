#pragma once

#include <uroce/fabric/network.hpp>
#include <uroce/fabric/sizing.hpp>
#include <uroce/link/link.hpp>

namespace uroce::fabric {

/// A simulated host's NIC. It lends a few buffers when it has started on the last of the few before, so the wire stays
/// busy, and the engine's pauses, pacing and ETS take effect within a few frames.
class HostLink : public Link {
 public:
  HostLink(Network& network, NodeId host, MacAddress mac, bool carries_payloads = true);

  MacAddress mac() const override { return mac_; }
  std::uint32_t mtu() const override { return max_frame_bytes - wire::ethernet_bytes - wire::vlan_tag_bytes; }
  double bits_per_second() const override { return bits_per_second_; }
  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  Time deadline() const override { return network_.rx_queue(host_).empty() ? never : network_.now(); }

 private:
  Network& network_;
  NodeId host_;
  MacAddress mac_;
  bool carries_payloads_;
  double bits_per_second_;
  /// Hosts run on whole nanoseconds, so the fastest links need more than the FIFO to stay busy in between.
  std::uint64_t bytes_per_nanosecond_;
  PacketQueue lent_;
  std::array<Frame, max_burst> received_{};
  std::array<Packet*, nic_fifo_frames> spare_{};
  std::array<Frame, nic_fifo_frames> reserved_{};
};

}  // namespace uroce::fabric
