#pragma once

#include <deque>
#include <vector>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/link/link.hpp>

namespace uroce::sim {

/// Frames to and from an RTL simulator, which also supplies the time. The two ends take turns, as
/// docs/devices/simulator.md describes. `receive` waits up to a millisecond for the simulator's turn to end.
class SimLink final : public Link {
 public:
  /// Waits for the simulator to listen, and for its first turn. Throws std::runtime_error if it does not listen.
  SimLink(const std::string& path, MacAddress mac);

  MacAddress mac() const override { return mac_; }
  std::uint32_t mtu() const override { return 4200; }
  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  void prepare_to_sleep(SleepPlan& plan) override;
  bool up() const override { return static_cast<bool>(socket_); }
  LinkLosses losses() const override { return losses_; }
  SharedClock clock() const override { return clock_; }

 private:
  using Message = std::vector<std::uint8_t>;

  void read_turn();
  void write_queued();
  void queue(Bytes frame);
  void hang_up();

  MacAddress mac_;
  FileDescriptor socket_;
  std::shared_ptr<std::atomic<Time>> clock_ = std::make_shared<std::atomic<Time>>();
  /// Once the simulator has gone: the real time at which the clock was last moved on.
  Time real_time_{};
  /// While it is this end's turn: how many more polls must pass with no frame before that turn ends.
  int polls_left_ = 0;
  std::deque<Message> incoming_;
  std::deque<Message> outgoing_;
  std::vector<Message> delivered_;
  std::vector<Frame> received_;
  Message buffers_ = Message(max_burst * max_frame_bytes);
  std::array<Frame, max_burst> reserved_{};
  LinkLosses losses_;
};

}  // namespace uroce::sim
