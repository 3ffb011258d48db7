#pragma once

#include <uroce/fabric/captures.hpp>
#include <uroce/fabric/virtual_network.hpp>

namespace uroce::fabric {

/// From 192.0.2.1 up, or from 2001:db8::1.
Subnet subnet_of(const Topology& topology, NodeId host);

struct SimulatorOptions {
  std::uint64_t seed = 1;
  /// Of every host.
  Vlan vlan{};
  /// Without them, frames have their size and headers, but no data and no ICRC, and hosts' memory is left untouched.
  /// Timing stays exactly the same. No capture, check of data or `wrap_link` may then look for either.
  bool carries_payloads = true;
  /// Changes a host's settings, which start as `host_settings` gives them.
  std::function<void(NodeId host, EngineSettings& settings)> configure{};
  /// Puts a link of the caller's, such as an impairment, around a host's own.
  std::function<std::unique_ptr<Link>(NodeId host, std::unique_ptr<Link> link)> wrap_link{};
};

/// Real devices on a topology, in virtual time: the same for the same seed. A device is polled only when a frame
/// arrives for it, at the time that it or its `step` asked for, or after `wake`. Blocking calls on a device run the
/// whole simulation.
class Simulator : Pinned {
 public:
  /// Its `device`, and its workload's `step`.
  using Node = VirtualNetwork::Node;

  /// Throws std::invalid_argument for bad settings, or a capture that cannot be made.
  explicit Simulator(Topology topology, const SimulatorOptions& options = {});

  const Topology& topology() const { return network_.topology(); }
  std::size_t host_count() const { return hosts_.size(); }
  Node& host(NodeId index) { return *hosts_.at(index); }
  Node& host(std::string_view name) { return host(topology().find_host(name)); }
  /// 192.0.2.1 and up; or 2001:db8::1 and up, if the topology says so or has more than 254 hosts.
  IpAddress address(NodeId host) const { return subnet_of(topology(), host).address; }

  /// Has the host polled, now or by `at`. It is needed after posting work from anywhere but its own `step`.
  void wake(NodeId host, Time at = {}) { network_.wake(host, at); }
  /// Wakes every host, then asks `done()` after each poll. Returns false if it is still false after `limit`.
  bool run_until(const std::function<bool()>& done, Duration limit = std::chrono::minutes(1));
  /// Wakes nobody, so that stopping to read statistics changes nothing.
  void run_to(Time end);
  Time now() const { return network_.now(); }

  /// For `start_cable_changes`, `watch` and the statistics.
  Network& network() { return network_; }
  const Network& network() const { return network_; }
  /// Throws std::runtime_error if a capture could not be written.
  void flush_captures() { captures_.flush(); }

 private:
  /// False if no host is due by `limit`.
  bool poll_next(Time limit);
  void wake_all();

  Network network_;
  Captures captures_{network_};
  std::vector<std::unique_ptr<Node>> hosts_;
};

}  // namespace uroce::fabric
