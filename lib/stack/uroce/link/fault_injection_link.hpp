#pragma once

#include <deque>
#include <map>

#include <uroce/link/fault_tracker.hpp>

namespace uroce {

/// Drops, marks, corrupts, delays or duplicates chosen packets, and records how their sender and receiver react. It
/// does not own the link that it wraps.
class FaultInjectionLink : public LinkWrapper {
 public:
  explicit FaultInjectionLink(Link& inner) : LinkWrapper(inner) {}

  /// The result fills in as frames pass, and lasts as long as this link.
  const FaultOutcome& aim(const AimedFault& fault, const FaultTarget& target);

  std::span<const Frame> receive(Time now) override;
  std::span<Frame> reserve(Time now) override;
  void send(std::size_t count, Time now) override;
  Time deadline() const override;

 private:
  /// By when they are due.
  using Held = std::multimap<Time, std::vector<std::uint8_t>>;

  /// Whether the frame, which may have been altered, goes on now. A copy for later is put in `held`.
  bool passes(MutableBytes frame, Direction direction, Time now, Held& held);
  void send_held(Time now);

  std::deque<FaultTracker> trackers_;
  std::vector<FaultTracker*> active_;
  wire::Packet packet_;
  std::span<Frame> reserved_;
  Held outbound_;
  Held inbound_;
  bool inner_full_ = false;
  /// The engine polls again at once after a full burst. One that has lost a frame here needs this deadline instead.
  Time more_at_ = never;
  std::vector<Frame> arrived_;
  std::vector<std::uint8_t> lent_;
};

}  // namespace uroce
