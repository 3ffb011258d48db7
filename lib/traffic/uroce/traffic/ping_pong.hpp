#pragma once

#include <uroce/traffic/driver.hpp>

namespace uroce::traffic {

/// WRITE or SEND latency: the client sends a message, and the server sends the same bytes back. A message's last byte
/// tells it from the one before; a plain WRITE is seen by watching that byte, as in perftest.
class PingPong final : public Driver {
 public:
  PingPong(Workspace& workspace, Time now);

  Time step(std::span<const Completion> completions, Time now) override;
  bool finished() const override { return !space.initiates || (stopped && !awaited_); }
  std::uint64_t bytes_outstanding() const override { return awaited_ ? space.layout.slot_bytes : 0; }

 private:
  void on_arrival(MutableBytes message, Time now);
  void ping(Time now);
  void send(const std::uint8_t* message);
  std::uint8_t mark() const { return 1 + pings_ % 255; }

  SendRequest request_;
  std::uint64_t posted_ = 0;
  std::uint64_t completed_ = 0;
  /// The server's answer, while it waits for room in the send queue.
  const std::uint8_t* echo_ = nullptr;
  std::uint64_t pings_ = 0;
  std::uint8_t seen_mark_ = 0;
  bool awaited_ = false;
  Time sent_at_{};
};

}  // namespace uroce::traffic
