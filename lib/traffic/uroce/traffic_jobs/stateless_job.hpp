#pragma once

#include <uroce/host/host.hpp>
#include <uroce/results/report.hpp>
#include <uroce/stateless/message_source.hpp>
#include <uroce/stateless/replay_source.hpp>

namespace uroce::jobs {

/// What `uroce emit` and `uroce replay` run: a port on one lcore, which sends frames to a peer with no connection.
class StatelessJob : Pinned {
 public:
  /// Without `next_hop`, ARP or neighbour discovery finds it.
  StatelessJob(const HostOptions& options, const IpAddress& peer, std::optional<MacAddress> next_hop);

  // These send until the plan or the schedule ends, or a stop signal comes.
  /// Of the plan's path, only the traffic class and the RoCE version are used.
  void emit(stateless::MessagePlan plan, const stateless::Schedule& schedule);
  void replay(const stateless::ReplayPlan& plan, const stateless::Schedule& schedule);

  std::string report_line();
  Json report_json();
  /// A sentence for each kind of frame that was not sent.
  std::vector<std::string> warnings();

 private:
  Path find_path();
  void send(stateless::FrameSource& source, const stateless::Schedule& schedule);
  double per_second(std::uint64_t count) const;

  IpAddress peer_;
  std::optional<MacAddress> next_hop_;
  Host host_;
  stateless::Emitted sent_;
  std::optional<stateless::ReplayOmissions> left_out_;
};

}  // namespace uroce::jobs
