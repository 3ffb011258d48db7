#pragma once

#include <functional>
#include <memory>

#include <uroce/process/child_process.hpp>
#include <uroce/testbed/heartbeat_connection.hpp>
#include <uroce/testbed/socket_connection.hpp>

namespace uroce::testbed {

/// A child process that is one host for one run, and the connection to it. DPDK starts only once in a process, and this
/// way nothing that its parent waits for can hold up the device. It ends when its parent does, however that happens.
class HostProcess final : public ControlConnection {
 public:
  /// What `be_host` throws is sent as `refused` or `failed`.
  explicit HostProcess(const std::function<void(ControlConnection& parent)>& be_host);
  /// Gives it a moment to close its connections, and then kills it.
  ~HostProcess() override;

  void send(const Message& message) override;
  std::optional<Message> receive() override;
  bool has_unsent() const override { return watched_->has_unsent(); }
  void kill() {
    if (process_) process_->stop();
  }

 private:
  std::optional<ChildProcess> process_;
  std::optional<SocketConnection> socket_;
  std::unique_ptr<HeartbeatConnection> watched_;
};

}  // namespace uroce::testbed
