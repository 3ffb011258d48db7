#include "live_switch.hpp"

#include <stdexcept>

namespace uroce::fabric {
namespace {

/// Enough to keep a cable busy from one poll to the next. The rest waits in the link, and so holds its sender back.
constexpr std::uint64_t read_ahead_bytes = 128 << 10;

bool fits(const Packet& packet, std::uint32_t mtu) {
  wire::Ethernet ethernet;
  return wire::parse_ethernet(packet.bytes(), ethernet) && ethernet.payload.size() <= mtu;
}

}  // namespace

LiveSwitch::LiveSwitch(Topology topology, std::vector<std::unique_ptr<Link>> links, std::uint64_t seed,
                       CableChanges changes)
    : network_(std::move(topology), seed, Network::PausesObeyedBy::nic), links_(std::move(links)) {
  if (links_.size() != network_.topology().host_count) throw std::invalid_argument("every host needs one link");
  if (changes == CableChanges::at_once) network_.start_cable_changes();
}

Time LiveSwitch::poll(Time now) {
  while (network_.advance(now)) {
  }
  Time due = never;
  for (NodeId host = 0; host < links_.size(); ++host) {
    hand_out(host, now);
    take_in(host, now);
    due = std::min(due, links_[host]->deadline());
  }
  return std::min(due, network_.deadline());
}

void LiveSwitch::take_in(NodeId host, Time now) {
  if (network_.unsent_bytes(host) >= read_ahead_bytes) return;
  for (const Frame& frame : links_[host]->receive(now)) {
    network_.send(host, frame.bytes());
    ++activity_;
  }
}

void LiveSwitch::hand_out(NodeId host, Time now) {
  PacketQueue& rx_queue = network_.rx_queue(host);
  Link& link = *links_[host];
  while (!rx_queue.empty()) {
    FrameBurst burst(link.reserve(now));
    if (burst.room() == 0) return;
    while (burst.room() > 0 && !rx_queue.empty()) {
      Packet& packet = rx_queue.pop();
      if (!fits(packet, link.mtu())) {
        network_.refuse(host, packet, DropCause::bad_size);
        continue;
      }
      copy_payload(burst.next(), packet.bytes());
      burst.commit(packet.size);
      network_.pool().give_back(packet);
    }
    link.send(burst.used(), now);
    activity_ += burst.used();
  }
}

}  // namespace uroce::fabric
