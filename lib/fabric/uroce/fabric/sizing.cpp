#include "sizing.hpp"

#include <uroce/fabric/routes.hpp>
#include <uroce/wire/frame.hpp>

namespace uroce::fabric {
namespace {

constexpr std::size_t full_frame_bytes = max_frame_bytes + frame_overhead_bytes;

double bytes_in(Duration time, double bits_per_second) { return to_seconds(time) * bits_per_second / 8; }

Duration crossing_time(const Cable& cable) {
  return cable.delay + from_seconds(8.0 * full_frame_bytes / cable.bits_per_second);
}

}  // namespace

std::uint64_t headroom_needed(const Cable& cable, const SwitchSettings& switches) {
  // The frame that crossed the threshold, one ahead of the pause, the pause, one being sent, and a NIC's FIFO.
  const std::size_t frames = 4 + nic_fifo_frames;
  return static_cast<std::uint64_t>(bytes_in(2 * (cable.delay + switches.latency), cable.bits_per_second)) +
         frames * full_frame_bytes;
}

Duration longest_round_trip(const Topology& topology) {
  const Routes routes(topology);
  std::vector<Duration> slowest_host(topology.names.size(), Duration::min());
  for (NodeId host = 0; host < topology.host_count; ++host) {
    Duration& slowest = slowest_host[routes.switch_of(host)];
    slowest = std::max(slowest, crossing_time(topology.cable_at(routes.port_to(host))));
  }
  Duration longest{};
  for (NodeId last = 0; last < slowest_host.size(); ++last) {
    if (slowest_host[last] < Duration{}) continue;
    std::vector<Duration> remaining(slowest_host.size(), slowest_host[last] + topology.switches.latency);
    const Routes::Tree tree = routes.tree_to(last);
    for (const NodeId node : tree.nearest_first) {
      for (const PortId port : tree.ways_from(node))
        remaining[node] = std::max(remaining[node], topology.switches.latency + crossing_time(topology.cable_at(port)) +
                                                        remaining[topology.node_at(far_end(port))]);
      longest = std::max(longest, slowest_host[node] + remaining[node]);
    }
  }
  return 2 * longest;
}

EngineSettings host_settings(const Topology& topology, double bits_per_second, Duration round_trip) {
  const double product = bytes_in(round_trip, bits_per_second) + nic_fifo_frames * full_frame_bytes;
  EngineSettings settings;
  settings.qp_window_bytes = static_cast<std::uint32_t>(std::min(topology.window_round_trips * product, 0x1p30));
  // A QP that is stuck leaves a whole window to the others.
  settings.link_window_bytes = 2 * std::uint64_t{settings.qp_window_bytes};
  settings.congestion.base_rtt = std::min<Duration>(round_trip, std::chrono::minutes(10));
  settings.pfc.priorities = topology.switches.pfc.priorities;
  settings.pfc.watchdog.detection = {};
  settings.ets = topology.switches.ets;
  return settings;
}

}  // namespace uroce::fabric
