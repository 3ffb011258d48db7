#pragma once

#include <uroce/daemon/live_capture.hpp>
#include <uroce/daemon/status.hpp>

namespace uroce::daemon {

/// What signals and the operator's sockets can ask of the daemon. All calls come from the service thread.
class Operations {
 public:
  /// Throws std::runtime_error while the daemon is stopping.
  virtual Status status(bool in_detail) = 0;
  /// It runs until the last copy of the pointer is gone. Throws std::runtime_error if there are too many.
  virtual std::shared_ptr<LiveCapture> start_capture() = 0;
  /// Looks for files of regions and namespaces that have been replaced or shortened. It is called a few times a second.
  virtual void verify_files() = 0;
  virtual void reload() = 0;
  virtual void stop() = 0;

 protected:
  ~Operations() = default;
};

}  // namespace uroce::daemon
