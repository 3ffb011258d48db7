#pragma once

#include <gmock/gmock.h>

#include <uroce/fabric/network.hpp>
#include <uroce/fabric/topology_reader.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::fabric {

using namespace std::chrono_literals;
using namespace testing;

inline Topology topology_of(const std::string& keys) { return parse_topology("[fabric]\n" + keys); }

/// A UDP frame. With the default size it takes 100 ns at 100 Gb/s.
struct Probe {
  NodeId from = 0;
  NodeId to = 1;
  std::uint8_t priority = 0;
  std::uint8_t ecn = 2;
  std::uint16_t source_port = 0;
  std::uint32_t size = 1226;
  bool ipv6 = false;
};

/// A network whose hosts send what they are told as fast as their NICs may, and note what arrives.
class Testbed {
 public:
  struct Arrival {
    Time at;
    std::vector<std::uint8_t> frame;

    bool is_pause() const { return load_be16(&frame[12]) == wire::ether_type::mac_control; }
    NodeId sender() const { return frame[11]; }
    std::uint32_t serial() const { return load_be32(&frame[frame.size() - 4]); }
  };

  explicit Testbed(const std::string& keys, std::uint64_t seed = 1)
      : network(topology_of(keys), seed, Network::PausesObeyedBy::nic), arrivals(network.topology().host_count) {
    for (NodeId host = 0; host < arrivals.size(); ++host) network.addresses().add(host, mac_of(host), address_of(host));
    network.start_cable_changes();
  }

  static MacAddress mac_of(NodeId host) { return {{2, 0, 0, 0, 0, static_cast<std::uint8_t>(host)}}; }
  static IpAddress address_of(NodeId host) { return IpAddress::parse("192.0.2." + std::to_string(host + 1)); }

  static std::vector<std::uint8_t> frame_of(const Probe& probe) {
    std::vector<std::uint8_t> frame(probe.size);
    const std::uint16_t type = probe.ipv6 ? wire::ether_type::ipv6 : wire::ether_type::ipv4;
    std::uint8_t* ip = &frame[wire::write_ethernet(frame.data(), {mac_of(probe.to), mac_of(probe.from), {}, type})];
    (probe.ipv6 ? wire::write_ipv6 : wire::write_ipv4)(
        ip, {.source = address_of(probe.from),
             .destination = address_of(probe.to),
             .traffic_class = static_cast<std::uint8_t>(probe.priority << 5 | probe.ecn),
             .protocol = wire::ip_protocol::udp});
    store_be16(ip + (probe.ipv6 ? wire::ipv6_bytes : wire::ipv4_bytes), probe.source_port);
    return frame;
  }

  void send(const Probe& probe, std::size_t count = 1) {
    std::vector<std::uint8_t> frame = frame_of(probe);
    for (; count > 0; --count) {
      store_be32(&frame[frame.size() - 4], serial_++);
      network.send(probe.from, frame);
    }
  }

  void pause(NodeId from, unsigned priority, std::uint16_t quanta) {
    wire::Pause pause;
    pause.set(priority, quanta);
    network.send(from, wire::encode_pause(mac_of(from), pause));
  }

  void run_for(Duration duration) {
    const Time end = network.now() + duration;
    while (const std::optional<NodeId> host = network.advance(end))
      for (PacketQueue& rx_queue = network.rx_queue(*host); !rx_queue.empty();
           network.pool().give_back(rx_queue.pop())) {
        const Bytes bytes = rx_queue.front().bytes();
        arrivals[*host].push_back({network.now(), {bytes.begin(), bytes.end()}});
      }
  }

  /// Without pause frames.
  std::size_t count_at(NodeId host) const { return std::ranges::count(arrivals[host], false, &Arrival::is_pause); }
  bool in_order_at(NodeId host) const { return std::ranges::is_sorted(arrivals[host], {}, &Arrival::serial); }
  /// Of the cable's first end.
  PortStatistics sent_on(std::string_view cable) const {
    return network.statistics(2 * network.topology().find_cable(cable));
  }
  PortStatistics totals() const { return network.totals(); }

  Network network;
  std::vector<std::vector<Arrival>> arrivals;

 private:
  std::uint32_t serial_ = 0;
};

}  // namespace uroce::fabric
