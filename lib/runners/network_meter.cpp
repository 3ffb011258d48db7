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
                             .bits_per_second = topology.cable_at(port).bits_per_second,
                             .queue_bytes = flows::Series::for_plan(plan, flows::Series::Merge::peak),
                             .pause_frames = result_.dropped_packets});
  }
  sample({});
}

void NetworkMeter::sample(Time now) {
  fabric::PortStatistics total_before;
  fabric::PortStatistics total;
  for (fabric::PortId port = 0; port < last_.size(); ++port) {
    const fabric::PortStatistics current = network_.statistics(port);
    const fabric::PortStatistics before = std::exchange(last_[port], current);
    total_before += before;
    total += current;

    results::LinkResult& link = result_.links[port];
    if (now > warmup_)
      link.measured_wire_bytes +=
          current.bytes - before.bytes + (current.packets - before.packets) * fabric::frame_overhead_bytes;
    link.counts["dropped_packets"] += current.dropped() - before.dropped();
    link.counts["ecn_marks"] += current.ecn_marks - before.ecn_marks;
    link.counts["pause_frames"] += current.pause_frames - before.pause_frames;
    link.counts["paused_ns"] += (current.time_paused - before.time_paused).count();
    link.counts["watchdog_events"] += current.watchdog_events - before.watchdog_events;
    link.queue_bytes.add(now, network_.take_recent_peak(port));
    link.pause_frames.add(now, current.pause_frames - before.pause_frames);
  }
  for (std::size_t cause = 0; cause < total.drops.size(); ++cause)
    result_.drops[std::string(fabric::drop_cause_names[cause])] += total.drops[cause] - total_before.drops[cause];
  result_.dropped_packets.add(now, total.dropped() - total_before.dropped());
  next_sample_ = std::min(result_.dropped_packets.next_boundary(now), now < warmup_ ? warmup_ : never);
}

}  // namespace uroce::runners
