#pragma once

#include <deque>

#include <uroce/testbed/heartbeat_connection.hpp>
#include <uroce/testbed/session.hpp>

namespace uroce::testbed {

inline constexpr std::string_view hosts_medium = "hosts";

/// Sums up the version and the runs, on which all processes must agree.
std::string fingerprint_of(const Session& session);
/// How long a peer may be silent. After a signal, mpirun leaves its ranks only a second.
Duration peer_timeout(const Session& session, const Peers& peers);

/// The process of the first of several hosts, which gathers the results of all.
class Leader : Pinned {
 public:
  explicit Leader(Peers& peers);

  /// Throws std::invalid_argument if a host refuses the scenario, or has another.
  Results lead(const Session& session);
  /// Lets the others go, with `outcome`. Call it whatever has happened.
  void dismiss(const std::string& outcome);

 private:
  void await_hellos(const Session& session);
  void broadcast(const Message& message);

  Peers& peers_;
  /// From rank 1.
  std::deque<HeartbeatConnection> followers_;
};

}  // namespace uroce::testbed
