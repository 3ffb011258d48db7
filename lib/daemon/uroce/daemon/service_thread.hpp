#pragma once

#include <uroce/daemon/control_socket.hpp>
#include <uroce/daemon/operations.hpp>

namespace uroce::daemon {

/// Serves signals, the control socket and the metrics. The thread inherits its creator's CPUs.
class ServiceThread : Pinned {
 public:
  /// Takes the metrics' port, and from now on holds signals back for `start`. Throws std::runtime_error.
  explicit ServiceThread(const MetricsConfig& metrics);
  ~ServiceThread();

  /// Any thread may call this, once.
  void start(const ControlSocket& socket, Operations& daemon);
  /// Drops all clients, and ends the thread.
  void finish();
  /// Empty if there are none.
  const std::string& metrics_url() const { return metrics_url_; }

 private:
  struct Asio;

  std::string metrics_url_;
  std::unique_ptr<Asio> asio_;
};

}  // namespace uroce::daemon
