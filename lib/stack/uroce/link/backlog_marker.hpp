#pragma once

#include <uroce/link/link.hpp>

namespace uroce {

/// Slows the senders to a queue that drops when it is full, such as a NIC's receive ring. As a switch does, it marks
/// frames as they leave the queue, so the engine that owns their QP sends CNPs, on whichever lcore or in whichever
/// process that is. A link that makes its sender wait needs none.
class BacklogMarker {
 public:
  /// A ConnectX cuts its rate at most this often, and cuts by little unless CNPs keep coming.
  static constexpr Duration mark_interval = std::chrono::microseconds(4);

  /// `capacity` is in frames.
  explicit BacklogMarker(std::size_t capacity) : capacity_(capacity) {}

  /// How many frames to take next. CNPs leave between bursts, so bursts of long frames are shortened while they must.
  std::size_t burst_limit() const { return burst_limit_; }

  /// Marks the burst if the queue is congested. `count_waiting` gives the frames behind it, and is called only after a
  /// full burst.
  void on_burst(std::span<const Frame> frames, Time now, auto&& count_waiting) {
    if (frames.size() < burst_limit_ || !is_congested(now, count_waiting))
      burst_limit_ = Link::max_burst;
    else if (now >= next_mark_)
      mark_burst(frames, now);
  }

  /// A driver counts by reading each frame's descriptor, so the more there are, the longer an answer is kept.
  bool is_congested(Time now, auto&& count_waiting) {
    if (now >= next_count_) judge(count_waiting(), now);
    return is_congested_;
  }

  /// Gives an ECN-capable RoCE packet a congestion mark, and sets its BTH's FECN bit to tell that from a switch's mark.
  /// The ICRC covers neither. Other frames stay as they are.
  static void mark(MutableBytes frame);

 private:
  void judge(std::size_t waiting, Time now);
  void mark_burst(std::span<const Frame> frames, Time now);

  std::size_t capacity_;
  std::size_t burst_limit_ = Link::max_burst;
  std::size_t last_waiting_ = 0;
  Time next_count_ = Time::min();
  Time next_mark_ = Time::min();
  bool is_congested_ = false;
};

}  // namespace uroce
