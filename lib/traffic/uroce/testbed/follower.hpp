#pragma once

#include <uroce/testbed/host_process.hpp>
#include <uroce/testbed/session.hpp>

namespace uroce::testbed {

/// The process of any host but the first. It passes messages between the leader and its own host.
class Follower : Pinned {
 public:
  struct Ending {
    /// What the leader dismissed it with.
    std::optional<std::string> outcome{};
    /// If the leader has died and this is its heir: what is left to report.
    Results inherited{};
  };

  explicit Follower(Peers& peers) : peers_(peers), leader_(peers.line_to(0)) {}

  Ending follow(const Session& session);
  /// In place of `follow`: has the leader tell the user why this host cannot take part.
  Ending refuse(const std::string& reason);
  /// For the heir, once it has reported.
  void dismiss_others();

 private:
  void obey(const Message& order, const Session& session);
  void hear_host();
  Ending take_leave(const Message& goodbye);
  Ending go_on_alone(const Session& session, const std::string& cause);
  Results inherit(const Session& session, const std::string& cause);

  Peers& peers_;
  WatchedLine leader_;
  std::unique_ptr<HostProcess> host_;
  /// Its own, for each run that has begun.
  std::vector<Message> results_;
  bool awaits_result_ = false;
  bool awaits_start_ = false;
  bool is_in_runs_ = false;
};

}  // namespace uroce::testbed
