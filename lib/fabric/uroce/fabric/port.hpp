#pragma once

#include <uroce/fabric/packet.hpp>
#include <uroce/fabric/statistics.hpp>

namespace uroce::fabric {

/// The sending half of one end of a cable: eight queues, what holds them back, and the frames on the wire.
/// Every set of priorities is a bit for each.
class alignas(64) Port {
 public:
  struct Options {
    /// False where the host's own engine obeys them.
    bool obeys_pauses = true;
    PauseWatchdog watchdog{};
    /// For each priority. With 0 it needs none.
    std::uint64_t credits = 0;
    /// From the last bit sent until the far end acts on the frame.
    Duration flight{};
  };

  Port(double bits_per_second, const SwitchSettings& switches, const Options& options);

  double bits_per_second() const { return bits_per_second_; }
  void set_rate(double bits_per_second) {
    bits_per_second_ = bits_per_second;
    picoseconds_per_byte_ = 8e12 / bits_per_second;
  }

  void push(Packet& packet);
  Packet& pop(unsigned priority);
  unsigned waiting() const { return waiting_; }
  std::uint64_t queued_bytes(unsigned priority) const { return queues_[priority].bytes(); }
  /// How long a packet of this priority would wait, roughly.
  Picoseconds backlog(unsigned priority, Picoseconds now) const;

  void on_pause(const wire::Pause& pause, Picoseconds now) { gate_.on_pause(pause, bits_per_second_, round_down(now)); }
  /// The watchdog has fired, and the traffic is dropped for now.
  bool is_recovering(unsigned priority) const { return (gate_.recovering() >> priority & 1) != 0; }
  /// Starts or stops pausing the far end.
  void pause_far_end(unsigned priority, bool held);
  void return_credit(const Packet& packet, Picoseconds at) { returns_.push_back({at, packet.size, packet.priority}); }

  /// Runs the timers. Returns the priorities on which the watchdog has just fired.
  unsigned advance(Picoseconds now);
  bool is_idle(Picoseconds now) const { return now >= idle_at_; }
  /// The pause frame that is owed, which goes ahead of everything.
  std::optional<wire::Pause> take_pause(Picoseconds now);
  /// The packet whose turn it is, or null.
  Packet* take_next();
  /// Puts it on the wire, which must be idle. Returns when it arrives.
  Picoseconds transmit(Packet& packet, Picoseconds now);
  /// When `advance` or one of the takes next has something to do. It may be in the past.
  Picoseconds deadline() const;

  void prefetch() const {
    for (const void* part : std::array<const void*, 4>{this, &counters_, &gate_, &queues_}) __builtin_prefetch(part);
  }
  PacketQueue& wire() { return wire_; }
  PortStatistics& counters() { return counters_; }
  const PortStatistics& counters() const { return counters_; }
  void count_queued(std::uint64_t bytes) { recent_peak_ = std::max(recent_peak_, counters_.queued_bytes += bytes); }
  std::uint64_t take_recent_peak();
  PortStatistics statistics(Picoseconds now) const;

 private:
  struct CreditReturn {
    Picoseconds at;
    std::uint32_t bytes;
    std::uint8_t priority;
  };

  unsigned sendable() const { return waiting_ & ~starved_ & ~(obeys_pauses_ ? gate_.paused() : 0); }
  void add_credit(unsigned priority, std::int64_t bytes);

  // What every packet touches comes first.
  PacketQueue wire_;
  double picoseconds_per_byte_;
  /// What rounding to picoseconds has left over.
  double unsent_fraction_ = 0;
  Picoseconds flight_;
  Picoseconds idle_at_{};
  bool obeys_pauses_;
  bool needs_credit_;
  std::uint8_t waiting_ = 0;
  std::uint8_t starved_ = 0;
  std::uint8_t holding_ = 0;
  /// The priorities whose pause state has changed, and has not been sent to the far end yet.
  std::uint8_t untold_ = 0;
  Picoseconds repeat_pause_at_ = not_due;
  std::uint64_t recent_peak_ = 0;
  PacketQueue control_;
  PortStatistics counters_;
  double bits_per_second_;
  congestion::EtsArbiter arbiter_;
  congestion::PauseGate gate_;
  std::array<PacketQueue, wire::priority_count> queues_;
  std::array<std::int64_t, wire::priority_count> credits_{};
  std::deque<CreditReturn> returns_;
};

}  // namespace uroce::fabric
