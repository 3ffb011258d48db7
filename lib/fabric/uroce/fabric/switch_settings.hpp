#pragma once

#include <optional>

#include <uroce/congestion/ets.hpp>
#include <uroce/congestion/pause_gate.hpp>

namespace uroce::fabric {

enum class Mode : std::uint8_t {
  /// Output queues in a shared buffer, with PFC on the lossless priorities.
  ethernet,
  /// A port sends only what the next switch has said that it has room for, as in InfiniBand.
  credit,
  /// A packet waits at its first switch, in a virtual output queue, until its last port has room for it.
  scheduled,
};

/// How a switch chooses among shortest paths.
enum class Routing : std::uint8_t { ecmp, spray, adaptive, flowlet };

struct EcnSettings {
  /// A bit for each priority that is marked.
  std::uint8_t priorities = 0xFF;
  std::uint64_t kmin = 5 << 10;
  std::uint64_t kmax = 200 << 10;
  double pmax = 0.01;
  /// Unless the user has set them, MRC's packets have thresholds of their own.
  bool has_given_thresholds = false;

  double probability(std::uint64_t queued_bytes) const {
    if (queued_bytes <= kmin) return 0;
    return queued_bytes > kmax ? 1 : pmax * static_cast<double>(queued_bytes - kmin) / static_cast<double>(kmax - kmin);
  }
};

/// The thresholds count what one port has received on one priority, and the switch still holds.
struct SwitchPfc {
  /// A bit for each lossless priority.
  std::uint8_t priorities = 0;
  std::uint64_t xoff = 512 << 10;
  std::uint64_t xon = 480 << 10;
  /// With this, neither threshold is above this share of the free buffer.
  std::optional<double> alpha{};
  /// By default, what each link needs.
  std::optional<std::uint64_t> headroom{};
  PauseWatchdog watchdog{};
};

struct SwitchSettings {
  Mode mode = Mode::ethernet;
  Routing routing = Routing::ecmp;
  /// The silence after which a flow may change its path. By default, the longest round trip.
  std::optional<Duration> flowlet_gap{};
  /// From a frame's last bit in to its first bit out.
  Duration latency = std::chrono::nanoseconds(350);
  /// Shared by a switch's ports. Headroom comes on top.
  std::uint64_t buffer = 32 << 20;
  /// For a lossy queue, which also never takes more than is left of the buffer.
  std::uint64_t queue_limit = UINT64_MAX;
  /// An MRC packet that meets a longer queue loses its payload. By default, at a bandwidth-delay product.
  bool trims = true;
  std::optional<std::uint64_t> trim_above{};
  /// Credit mode: bytes for each link and priority. By default, twice what keeps the link busy.
  std::optional<std::uint64_t> credits{};
  EcnSettings ecn{};
  SwitchPfc pfc{};
  EtsSettings ets{};
};

}  // namespace uroce::fabric
