#pragma once

#include <uroce/engine/settings.hpp>
#include <uroce/fabric/topology.hpp>

// What follows from a topology's rates and delays.
namespace uroce::fabric {

/// Preamble, FCS and the gap between frames.
inline constexpr std::size_t frame_overhead_bytes = 24;
/// The buffers that a simulated host's link lends at a time. No pause holds them back.
inline constexpr std::size_t nic_fifo_frames = 4;

/// The most that can arrive on a cable after its switch has decided to pause it.
std::uint64_t headroom_needed(const Cable& cable, const SwitchSettings& switches);
/// Of a full frame between the two hosts that are furthest apart, with empty queues.
Duration longest_round_trip(const Topology& topology);
/// What suits a host of this fabric: windows from the bandwidth-delay product, and the switches' lossless priorities
/// and ETS classes. The PFC watchdog is left to the switches.
EngineSettings host_settings(const Topology& topology, double bits_per_second, Duration round_trip);

}  // namespace uroce::fabric
