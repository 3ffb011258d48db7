#pragma once

#include <algorithm>
#include <array>
#include <numeric>
#include <string_view>

#include <uroce/base/time.hpp>

namespace uroce::fabric {

enum class DropCause : std::uint8_t {
  buffer_full,
  headroom_full,
  watchdog,
  random_loss,
  link_down,
  no_route,
  bad_size,
  receiver_full,
};
inline constexpr std::array<std::string_view, 8> drop_cause_names{
    "buffer_full", "headroom_full", "watchdog", "random_loss", "link_down", "no_route", "bad_size", "receiver_full"};

/// Of one end of a cable, or summed over several.
struct PortStatistics {
  /// Sent, without pause frames. The bytes leave out preamble, FCS and gap.
  std::uint64_t packets = 0;
  std::uint64_t bytes = 0;
  /// With what waits for this port in virtual output queues.
  std::uint64_t queued_bytes = 0;
  /// By cause, at the port that a packet was queued for, or else at the one that received it.
  std::array<std::uint64_t, drop_cause_names.size()> drops{};
  std::uint64_t ecn_marks = 0;
  std::uint64_t trimmed_packets = 0;
  /// Sent, with those that resume.
  std::uint64_t pause_frames = 0;
  /// By the far end, summed over the priorities.
  Duration time_paused{};
  std::uint64_t watchdog_events = 0;
  /// In a sum, that of the deepest port.
  std::uint64_t peak_queued_bytes = 0;

  std::uint64_t dropped() const { return std::accumulate(drops.begin(), drops.end(), std::uint64_t{0}); }
  std::uint64_t dropped(DropCause cause) const { return drops[static_cast<std::size_t>(cause)]; }

  PortStatistics& operator+=(const PortStatistics& other) {
    packets += other.packets;
    bytes += other.bytes;
    for (std::size_t cause = 0; cause < drops.size(); ++cause) drops[cause] += other.drops[cause];
    ecn_marks += other.ecn_marks;
    trimmed_packets += other.trimmed_packets;
    pause_frames += other.pause_frames;
    time_paused += other.time_paused;
    watchdog_events += other.watchdog_events;
    queued_bytes += other.queued_bytes;
    peak_queued_bytes = std::max(peak_queued_bytes, other.peak_queued_bytes);
    return *this;
  }
  bool operator==(const PortStatistics&) const = default;
};

}  // namespace uroce::fabric
