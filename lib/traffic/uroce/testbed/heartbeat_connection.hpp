#pragma once

#include <uroce/base/time.hpp>
#include <uroce/testbed/control_connection.hpp>

namespace uroce::testbed {

inline Time steady_now() { return std::chrono::steady_clock::now().time_since_epoch(); }

/// Sends heartbeats, and takes a long silence for the death of the other end, which MPI and TCP may never report. Both
/// ends must keep calling `receive`.
class HeartbeatConnection final : public ControlConnection {
 public:
  static constexpr Duration heartbeat_interval = std::chrono::milliseconds(100);
  static constexpr Duration usual_timeout = std::chrono::seconds(5);
  /// For a process that is starting, taking its memory or writing a report.
  static constexpr Duration long_timeout = std::chrono::minutes(2);

  explicit HeartbeatConnection(ControlConnection& connection) : connection_(connection) {}

  /// It sends even after a timeout, because the other end may only have been slow.
  void send(const Message& message) override { connection_.send(message); }
  std::optional<Message> receive() override;
  bool has_unsent() const override { return !lost_ && connection_.has_unsent(); }
  bool is_lost() const { return lost_; }

  Duration timeout = long_timeout;

 private:
  ControlConnection& connection_;
  Time polled_at_ = steady_now();
  Duration silence_{};
  Time next_heartbeat_{};
  bool lost_ = false;
};

/// Until all is sent, the connection is lost, or `usual_timeout` has passed. What arrives meanwhile is dropped.
void drain(ControlConnection& connection);

}  // namespace uroce::testbed
