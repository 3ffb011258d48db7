#pragma once

#include <uroce/broker/program.hpp>
#include <uroce/link/backlog_marker.hpp>

namespace uroce::broker {

/// Puts frames from the wire into programs' rings, a burst at a time. What a ring has no room for waits here, so that a
/// program that is slow neither loses frames nor holds up the others. A backlog that grows is marked, to slow its
/// senders.
class Deliverer : Pinned {
 public:
  /// The most frames that wait for one ring, which is four senders' windows, and for all rings.
  static constexpr std::size_t max_backlog = 4096;
  static constexpr std::size_t max_total_backlog = 8 * max_backlog;

  explicit Deliverer(BrokerCounters& counters) : counters_(counters) {}

  /// The program may not see the frame until `publish`.
  void add(Program::Uplink& uplink, Bytes frame, Time now);
  void publish(Time now);
  /// Moves waiting frames into the rings that have room. Returns when to call it again.
  Time drain_backlogs(Time now);
  void forget(Program::Uplink& uplink);

 private:
  /// False if the ring is full.
  bool copy_to_ring(Program::Uplink& uplink, Bytes frame, Time now);

  BrokerCounters& counters_;
  /// The ring that has a burst in the making.
  Program::Uplink* open_ = nullptr;
  std::span<Frame> buffers_;
  std::size_t filled_ = 0;
  std::map<Program::Uplink*, BacklogMarker> backlogged_;
  std::size_t total_backlog_ = 0;
};

}  // namespace uroce::broker
