#pragma once

#include <uroce/monitor/daemon_client.hpp>
#include <uroce/pcap/capture_writer.hpp>

namespace uroce::monitor {

/// A live capture of a daemon's frames.
class CaptureClient {
 public:
  /// Throws std::runtime_error if the daemon refuses.
  explicit CaptureClient(const std::filesystem::path& socket);

  /// Writes up to `most` of the frames that have arrived, and returns how many.
  std::uint64_t write_frames(CaptureWriter& writer, std::uint64_t most);
  /// Waits a moment for more. False once the daemon has closed.
  bool receive() { return client_.receive(); }
  /// The daemon then sends what it still holds, and closes.
  void stop() { client_.end_request(); }

  /// Frames that the daemon left out because this client read too slowly.
  std::uint64_t missed() const { return missed_; }

 private:
  DaemonClient client_;
  std::uint64_t missed_ = 0;
};

}  // namespace uroce::monitor
