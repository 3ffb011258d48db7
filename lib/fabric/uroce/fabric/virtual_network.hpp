#pragma once

#include <memory>
#include <vector>

#include <uroce/api/device.hpp>
#include <uroce/control/channel.hpp>
#include <uroce/link/link.hpp>

namespace uroce::fabric {

/// Devices in virtual time. It polls them all, then jumps to the next moment at which one has something to do.
/// Blocking calls on its devices run the whole network.
class VirtualNetwork : Pinned {
 public:
  /// A device with its own control plane, on one link.
  struct Node : Pinned {
    Node(std::unique_ptr<Link> on, control::Interface interface, std::uint64_t seed, const EngineSettings& settings);

    std::unique_ptr<Link> link;
    PageAllocator allocator;
    control::ControlPlane plane;
    control::InlineChannel channel{plane};
    Device device;
    /// The node's workload, if any: see `Device::poll`.
    std::function<Time(Time)> step = [](Time) { return never; };
  };

  explicit VirtualNetwork(std::uint64_t seed = 1) : seed_(seed) {}

  /// The interface's MAC address and MTU are taken from the link.
  Node& add(std::unique_ptr<Link> link, control::Interface interface, const EngineSettings& settings = {});

  /// Returns false if `done()` is still false after `limit`.
  bool run_until(const std::function<bool()>& done, Duration limit = std::chrono::minutes(1));
  void run_for(Duration duration) {
    run_until([] { return false; }, duration);
  }
  Time now() const { return now_; }

 private:
  /// Moves time on to what is due next, but not past `deadline`, and polls there. False if that would be never.
  bool advance(Time deadline);
  void poll_all();

  std::uint64_t seed_;
  std::vector<std::unique_ptr<Node>> nodes_;
  Time now_{};
  Time next_due_{};
};

}  // namespace uroce::fabric
