#pragma once

#include <map>

#include <uroce/flows/site.hpp>

namespace uroce::flows {

/// Connects a host's channels through the connection manager. A flow's source calls, and each end tells the other
/// where its memory is. Failures are std::runtime_error.
class Connector {
 public:
  Connector(provider::Provider& provider, Site& site, std::uint32_t host);

  std::uint16_t port() const { return acceptor_ ? acceptor_->port() : 0; }
  bool is_listening() const { return !acceptor_ || port() != 0; }
  void stop_listening() { acceptor_.reset(); }
  /// Until now it has only answered.
  void start_calling() { may_call_ = true; }
  /// Returns when it next needs to run, unless a frame arrives first.
  Time step(Time now);
  bool done() const { return to_call_.empty() && expected_.empty() && pending_.empty() && unanswered_openings_ == 0; }

 private:
  ConnectOptions options_for(const Channel& channel) const;
  void answer(std::unique_ptr<provider::Incoming> request);
  bool has_connected(Channel& channel);
  void open_fixed_qp(Channel& channel);
  void take_openings();
  std::string describe(const Channel& channel) const;

  Site& site_;
  std::unique_ptr<provider::Acceptor> acceptor_;
  bool may_call_ = false;
  std::deque<Channel*> to_call_;
  /// By flow and lane.
  std::map<std::pair<std::uint32_t, std::uint32_t>, Channel*> expected_;
  std::vector<Channel*> pending_;
  std::size_t calls_pending_ = 0;
  std::size_t unanswered_openings_ = 0;
  Time gives_up_at_ = never;
};

}  // namespace uroce::flows
