#pragma once

#include <deque>

#include <uroce/host/host.hpp>
#include <uroce/pcap/capture_writer.hpp>

namespace uroce::conformance {

struct TimedFrame {
  std::vector<std::uint8_t> bytes{};
  Time time{};
};

/// A port whose RoCE packets are sent and received by hand. Its host still answers ARP, and runs the connection
/// manager.
class TestPort : Pinned {
 public:
  TestPort(HostOptions options, const IpAddress& peer);

  Device& device() { return host_->device(); }
  Time now() { return device().now(); }
  void send(Bytes frame);
  /// The peer's next RoCE packet, if one comes within `limit` on the link's clock.
  std::optional<TimedFrame> receive(Duration limit);
  /// The same packet's PSN, without taking it.
  std::optional<Psn> peek_psn(Duration limit);
  void pause(Duration duration) {
    wait([] { return false; }, duration);
  }
  bool has_frame() const { return !arrived_.empty(); }
  /// Polls until `done()`, or returns false after `limit` in real time. Throws std::runtime_error after Ctrl-C.
  bool wait_in_real_time(const std::function<bool()>& done, Duration limit);
  /// Completes the file of --capture.
  void end_capture();

 private:
  class Diversion;

  bool wait(const std::function<bool()>& done, Duration limit);

  IpAddress peer_;
  std::optional<CaptureWriter> capture_;
  std::deque<TimedFrame> arrived_;
  Link* link_ = nullptr;
  std::unique_ptr<Host> host_;
};

}  // namespace uroce::conformance
