#pragma once

#include <map>

#include <uroce/flows/host_resources.hpp>

namespace uroce::flows {

/// For a command whose peer has made no progress in connecting.
[[noreturn]] void throw_unanswered(const IpAddress& peer, Duration timeout);
/// Without any private data.
ConnectOptions connect_options_for(const Group& group, const FlowQp& qp);

/// Connects a host's QPs through the connection manager. A flow's source connects, and each end tells the other
/// where its memory is. An initiator connects to an outside target by itself. Failures are std::runtime_error.
class Connector {
 public:
  Connector(provider::Provider& provider, HostResources& resources, std::uint32_t host);

  std::uint16_t port() const { return acceptor_ ? acceptor_->port() : 0; }
  bool is_listening() const { return !acceptor_ || port() != 0; }
  void stop_listening() { acceptor_.reset(); }
  /// Before this call it only accepts connections.
  void start_connecting() { may_connect_ = true; }
  /// Returns when it next needs to run, unless a frame arrives first.
  Time step(Time now);
  bool done() const {
    return to_connect_.empty() && expected_.empty() && pending_.empty() && pending_opening_writes_ == 0;
  }
  /// For a QP that has made no progress in its group's `connect_timeout`.
  [[noreturn]] void throw_timeout(const FlowQp& qp) const;
  /// Its flow's name and hosts.
  std::string describe(const FlowQp& qp) const;

 private:
  ConnectOptions options_for(const FlowQp& qp) const;
  void answer(std::unique_ptr<provider::Incoming> request);
  bool has_connected(FlowQp& qp);
  void open_fixed_qp(FlowQp& qp);
  void poll_opening_writes();

  HostResources& resources_;
  std::unique_ptr<provider::Acceptor> acceptor_;
  bool may_connect_ = false;
  std::deque<FlowQp*> to_connect_;
  /// By flow, and index in the flow.
  std::map<std::pair<std::uint32_t, std::uint32_t>, FlowQp*> expected_;
  std::vector<FlowQp*> pending_;
  std::size_t pending_connects_ = 0;
  std::size_t pending_opening_writes_ = 0;
  Time deadline_ = never;
};

}  // namespace uroce::flows
