#pragma once

#include <deque>

#include <uroce/testbed/session.hpp>
#include <uroce/testbed/watched_line.hpp>

namespace uroce::testbed {

inline constexpr std::string_view hosts_medium = "hosts";

/// Of all that two processes must agree on.
std::string fingerprint_of(const Session& session);
/// How long a peer may be silent. After a signal, mpirun leaves its ranks only a second.
Duration patience_with_peers(const Session& session, const Peers& peers);

/// The process of the first of several hosts, which gathers the results of all.
class Leader : Pinned {
 public:
  explicit Leader(Peers& peers);

  /// Throws std::invalid_argument if a host refuses the scenario, or has another.
  Results lead(const Session& session);
  /// Lets the others go, with `outcome`. Call it whatever has happened.
  void dismiss(const std::string& outcome);

 private:
  void hear_greetings(const Session& session);
  void tell_followers(const Message& message);

  Peers& peers_;
  /// From rank 1.
  std::deque<WatchedLine> followers_;
};

}  // namespace uroce::testbed
