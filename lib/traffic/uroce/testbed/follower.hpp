#pragma once

#include <uroce/testbed/host_process.hpp>
#include <uroce/testbed/session.hpp>

namespace uroce::testbed {

/// The process of any host but the first. It passes messages between the leader and its own host.
class Follower : Pinned {
 public:
  struct Ending {
    /// The leader's last message: the report, or an error.
    std::optional<std::string> outcome{};
    /// If the leader has died and this is its successor: what is left to report.
    Results orphaned_results{};
  };

  explicit Follower(Peers& peers) : peers_(peers), leader_(peers.connection_to(0)) {}

  Ending follow(const Session& session);
  /// In place of `follow`: has the leader tell the user why this host cannot take part.
  Ending refuse(const std::string& reason);
  /// For the successor, once it has reported.
  void dismiss_others();

 private:
  void follow_order(const Message& order, const Session& session);
  void forward_host_messages();
  Ending on_goodbye(const Message& goodbye);
  Ending finish_without_leader(const Session& session, const std::string& cause);
  Results collect_results(const Session& session, const std::string& cause);

  Peers& peers_;
  HeartbeatConnection leader_;
  std::unique_ptr<HostProcess> host_;
  /// This host's result for each run that has begun.
  std::vector<Message> results_;
  bool awaits_result_ = false;
  bool awaits_start_ = false;
  bool is_in_runs_ = false;
};

}  // namespace uroce::testbed
