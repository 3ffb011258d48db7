#include "network_meter.hpp"

#include <uroce/fabric/sizing.hpp>

namespace uroce::runners {

NetworkMeter::NetworkMeter(fabric::Network& network, const flows::Plan& plan)
    : network_(network), warmup_(plan.warmup) {
  const fabric::Topology& topology = network.topology();
  result_.dropped_packets = flows::Series::for_plan(plan, flows::Series::Merge::sum);
  for (fabric::PortId port = 0; port < topology.port_count(); ++port) {
    last_.push_back(network.statistics(port));
    network.take_recent_peak(port);
    result_.links.push_back({.from = topology.names[topology.node_at(port)],
                             .to = topology.names[topology.node_at(fabric::far_end(port))],
                             .from_node = topology.node_at(port),
                             .to_node = topology.node_at(fabric::far_end(port)),
                             .queue_bytes = flows::Series::for_plan(plan, flows::Series::Merge::peak),
                             .pause_frames = result_.dropped_packets});
  }
  network.start_diagnosis();
  first_ = last_;
  sample({});
}

void NetworkMeter::sample(Time now) {
  for (fabric::PortId port = 0; port < last_.size(); ++port) {
    const fabric::PortStatistics current = network_.statistics(port);
    const fabric::PortStatistics before = std::exchange(last_[port], current);
    results::LinkResult& link = result_.links[port];
    if (now > warmup_)
      link.measured_wire_bytes +=
          current.bytes - before.bytes + (current.packets - before.packets) * fabric::frame_overhead_bytes;
    link.queue_bytes.add(now, network_.take_recent_peak(port));
    link.pause_frames.add(now, current.pause_frames - before.pause_frames);
    result_.dropped_packets.add(now, current.dropped() - before.dropped());
  }
  sampled_at_ = now;
  next_sample_ = std::min(result_.dropped_packets.next_boundary(now), now < warmup_ ? warmup_ : never);
}

results::NetworkResult NetworkMeter::result() const {
  results::NetworkResult result = result_;
  const std::vector<fabric::PortId> causes = network_.pause_causes();
  for (fabric::PortId port = 0; port < last_.size(); ++port) {
    const fabric::PortStatistics& first = first_[port];
    const fabric::PortStatistics& last = last_[port];
    result.links[port].counts = {{"dropped_packets", last.dropped() - first.dropped()},
                                 {"ecn_marks", last.ecn_marks - first.ecn_marks},
                                 {"trimmed_packets", last.trimmed_packets - first.trimmed_packets},
                                 {"pause_frames", last.pause_frames - first.pause_frames},
                                 {"paused_ns", (last.time_paused - first.time_paused).count()},
                                 {"watchdog_events", last.watchdog_events - first.watchdog_events}};
    result.links[port].bits_per_second = network_.topology().cable_at(port).mean_rate(warmup_, sampled_at_);
    if (causes[port] != fabric::no_port) result.links[port].pause_cause = causes[port];
    for (std::size_t cause = 0; cause < last.drops.size(); ++cause)
      result.drops[std::string(fabric::drop_cause_names[cause])] += last.drops[cause] - first.drops[cause];
  }
  for (const auto& [key, stream] : network_.streams()) {
    results::StreamResult& traced =
        result.streams.emplace_back(results::StreamResult{stream.destination, stream.qp, stream.bytes});
    traced.is_whole = network_.trace(stream, [&](fabric::PortId port, std::span<const fabric::PortId> ways) {
      traced.links.push_back(port);
      if (ways.size() < 2) return;
      traced.hashed_links.push_back(port);
      for (const fabric::PortId way : ways)
        result.links[way].even_bytes += static_cast<double>(traced.bytes) / static_cast<double>(ways.size());
    });
  }
  return result;
}

}  // namespace uroce::runners
