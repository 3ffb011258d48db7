#include "network.hpp"

namespace uroce::fabric {

void Network::note_stream(NodeId source, const Packet& packet) {
  if ((packet.kind != Packet::Kind::data && packet.kind != Packet::Kind::mrc_data) ||
      packet.destination == Packet::every_host)
    return;
  Stream& stream = streams_
                       .try_emplace((std::uint64_t{packet.destination} << 32) | packet.qp,
                                    Stream{source, packet.destination, packet.qp, packet.flow_hash})
                       .first->second;
  stream.bytes += packet.size;
  stream.has_one_hash &= stream.flow_hash == packet.flow_hash && packet.kind != Packet::Kind::mrc_data;
}

bool Network::trace(const Stream& stream, const std::function<void(PortId, std::span<const PortId>)>& visit) {
  PortId port = port_of(stream.source);
  visit(port, {});
  const PortId last = routes_.port_to(stream.destination);
  const bool is_hashed = stream.has_one_hash && settings_.routing == Routing::ecmp && settings_.mode != Mode::scheduled;
  for (std::size_t hops = 0; is_hashed && hops < max_switches; ++hops) {
    const NodeId at = ingresses_[far_end(port)].node;
    const std::span<const PortId> ways = routes_.choose(at, stream.destination).ports;
    if (ways.empty()) break;
    port = hashed_way(at, stream.flow_hash, ways);
    visit(port, ways);
    if (port == last) return true;
  }
  visit(last, {});
  return routes_.switch_of(stream.source) == routes_.switch_of(stream.destination);
}

std::vector<PortId> Network::pause_causes() const {
  std::vector<PortId> causes(port_count_, no_port);
  std::vector<double> longest(port_count_);
  for (const auto& [ports, waited] : waited_)
    if (const PortId paused = far_end(ports.first); waited > longest[paused]) {
      longest[paused] = waited;
      causes[paused] = ports.second;
    }
  return causes;
}

}  // namespace uroce::fabric
