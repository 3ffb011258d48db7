#pragma once

#include <uroce/base/ring.hpp>
#include <uroce/link/aimed_fault.hpp>
#include <uroce/link/link.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce {

/// A connection, and the requests on it whose packets are counted.
struct FaultTarget {
  std::uint32_t own_qp = 0;
  std::uint32_t peer_qp = 0;
  IpAddress peer{};
  /// The way that they go, and the PSN of the first.
  Direction requests = Direction::sent;
  Psn first{};
};

/// Finds the packet that one fault is aimed at, and records how its sender and receiver react.
class FaultTracker {
 public:
  /// The sender's rate is taken over this many packets.
  static constexpr std::size_t rate_packets = 128;

  FaultTracker(const AimedFault& fault, const FaultTarget& target);

  /// Takes every packet, in both directions. True for the one to harm.
  bool is_hit(const wire::Packet& packet, Direction direction, Time now);
  /// The connection has moved on so far that nothing more can come of it.
  bool is_over() const { return highest_ - psn_ > 1 << 15; }

  const AimedFault& fault() const { return fault_; }
  const FaultOutcome& outcome() const { return outcome_; }

 private:
  struct Sample {
    Time at{};
    std::uint64_t bytes = 0;
  };

  bool on_data(const wire::Packet& packet, Direction direction, Time now);
  void on_feedback(const wire::Packet& packet, Duration since);
  std::optional<double> recent_rate() const;

  AimedFault fault_;
  FaultTarget target_;
  Psn psn_;
  Psn highest_;
  /// Retransmissions count as caused by the fault until the sender goes past this PSN.
  std::optional<Psn> resends_through_;
  Direction data_way_ = Direction::sent;
  std::uint32_t transmissions_ = 0;
  Ring<Sample> samples_{rate_packets + 1};
  std::uint64_t bytes_ = 0;
  std::size_t packets_since_cnp_ = 0;
  FaultOutcome outcome_;
};

}  // namespace uroce
