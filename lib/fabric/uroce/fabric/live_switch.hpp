#pragma once

#include <uroce/fabric/network.hpp>
#include <uroce/link/link.hpp>

namespace uroce::fabric {

/// A network whose hosts are at the far ends of real links. Each link gets its cable's rate and delay, and since a
/// memory ring or a kernel interface has no NIC to obey pauses at once, the network's NIC does so for it.
class LiveSwitch : Pinned {
 public:
  /// With `when_started`, cables fail and return only after the network's `start_cable_changes`.
  enum class CableChanges : std::uint8_t { at_once, when_started };

  /// A link for each host, in order.
  LiveSwitch(Topology topology, std::vector<std::unique_ptr<Link>> links, std::uint64_t seed,
             CableChanges changes = CableChanges::at_once);

  /// Time starts at 0. Returns when it next needs polling, unless a frame arrives first.
  Time poll(Time now);
  /// Grows whenever a frame comes in or goes out.
  std::uint64_t activity() const { return activity_; }

  Network& network() { return network_; }
  const Network& network() const { return network_; }
  const Link& link(NodeId host) const { return *links_.at(host); }

 private:
  void take_in(NodeId host, Time now);
  void hand_out(NodeId host, Time now);

  Network network_;
  std::vector<std::unique_ptr<Link>> links_;
  std::uint64_t activity_ = 0;
};

}  // namespace uroce::fabric
