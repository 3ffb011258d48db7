#pragma once

#include <algorithm>

#include <uroce/base/time.hpp>
#include <uroce/transport/qp_attributes.hpp>
#include <uroce/transport/round_trip_time.hpp>
#include <uroce/wire/syndrome.hpp>

namespace uroce::transport {

/// An RC requester's ACK timeout, and the adaptive one that runs ahead of it while the path is losing packets.
/// A lost NAK or a lost retransmission is otherwise found only by the full timeout, which is thousands of round trips.
/// With selective recovery the adaptive one always runs, and sends a probe.
class RetryTimer {
 public:
  Time deadline() const { return std::min(timeout_at_, adaptive_at_); }
  bool timed_out(Time now) const { return now >= timeout_at_; }

  /// Call it after sending a packet that the peer must answer.
  void on_request(const QpAttributes& attributes, Time now) {
    if (is_waiting_ || attributes.timeout == 0) return;
    is_waiting_ = true;
    if (timeout_at_ == never) timeout_at_ = now + wire::timeout_of(attributes.timeout);
    if (attributes.recovery == Recovery::selective)
      adaptive_at_ = now + std::max(shortest_wait_to_probe, round_trip_.upper_bound()) * backoff_factor();
    else if (attributes.adaptive_retransmit && now < lossy_until_)
      adaptive_at_ = now + (phase_ == Phase::answered
                                ? round_trip_.upper_bound()
                                : std::max(shortest_wait_to_resend, round_trip_.upper_bound()) * backoff_factor());
  }

  /// See `RoundTripTime`.
  void time_answer(Sequence end, Time now) { round_trip_.on_sent(end, now); }
  /// For a requester that times every packet by itself.
  void on_round_trip(Duration sample) {
    round_trip_.add(sample);
    backoff_ = 0;
  }
  Duration longest_round_trip() const { return round_trip_.upper_bound(); }
  void on_reported_missing(Sequence first) { round_trip_.on_reported_missing(first); }

  enum class Verdict : std::uint8_t { timed_out, wait, resend_and_wait };

  /// Call it when the timeout has passed. A peer that is a process may only be waiting for a CPU, which a NIC never
  /// does. So unless it has read all that was sent before the timer started, the timeout is put off, up to `patience`.
  /// If nothing tells how far it has read, the packets may also be lost, and are sent again once if retries are
  /// allowed.
  Verdict judge_timeout(const QpAttributes& attributes, std::optional<Time> peer_read_until, Time now) {
    const bool is_first = timeout_at_ != put_off_to_;
    if (is_first) started_at_ = timeout_at_ - wire::timeout_of(attributes.timeout);
    const Duration waited = now - started_at_;
    if (peer_read_until >= started_at_ || waited >= patience) return Verdict::timed_out;
    timeout_at_ = put_off_to_ = std::min(now + std::max(shortest_wait, waited / 8), started_at_ + patience);
    return is_first && !peer_read_until && attributes.retry_count != 0 ? Verdict::resend_and_wait : Verdict::wait;
  }

  /// All before `end` has been acknowledged. The back-off lasts until a round trip has been measured again, or a peer
  /// that has become slower would never be measured at all.
  void on_progress(Sequence end, bool awaits_more, Time now) {
    if (round_trip_.on_acknowledged(end, now)) backoff_ = 0;
    phase_ = phase_ == Phase::expired && awaits_more ? Phase::answered : Phase::usual;
    stop();
  }

  /// A NAK or the full timeout has made the requester go back.
  void on_loss(SequenceRange unacknowledged, Time now) {
    lossy_until_ = now + std::chrono::seconds(1);
    if (timed_out(now))
      round_trip_.on_timeout(unacknowledged.end);
    else
      round_trip_.on_reported_missing(unacknowledged.first);
    phase_ = Phase::usual;
    stop();
  }

  /// The full timeout keeps running. Where each try takes another path, a silence says little about the round trip,
  /// so the wait doubles only after several.
  void on_adaptive_timeout(Sequence sent_end, bool changes_path = false) {
    round_trip_.on_timeout(sent_end);
    if (phase_ != Phase::answered)
      backoff_ = std::min(backoff_ + (changes_path ? 1 : steps_per_doubling), 16 * steps_per_doubling);
    phase_ = Phase::expired;
    is_waiting_ = false;
    adaptive_at_ = never;
  }

  void stop() {
    is_waiting_ = false;
    timeout_at_ = adaptive_at_ = never;
  }

 private:
  /// The first answer after the adaptive timeout may only be the ACK of a duplicate, from a peer whose NAK was lost. A
  /// peer that was slow goes on answering, so one that then falls silent gets no more than a round trip.
  enum class Phase : std::uint8_t { usual, expired, answered };

  int backoff_factor() const { return 1 << (backoff_ / steps_per_doubling); }

  static constexpr int steps_per_doubling = 16;
  /// 268 ms, which is the timeout 16.
  static constexpr Duration patience{std::int64_t{4096} << 16};
  static constexpr Duration shortest_wait = std::chrono::microseconds(100);
  static constexpr Duration shortest_wait_to_resend = std::chrono::microseconds(50);
  /// Shorter, because a needless probe is one small packet, while needless retransmissions carry data.
  static constexpr Duration shortest_wait_to_probe = std::chrono::microseconds(20);

  Time timeout_at_ = never;
  Time adaptive_at_ = never;
  Time lossy_until_ = Time::min();
  /// These two describe a timeout that was put off.
  Time put_off_to_ = never;
  Time started_at_{};
  RoundTripTime round_trip_;
  int backoff_ = 0;
  Phase phase_ = Phase::usual;
  bool is_waiting_ = false;
};

}  // namespace uroce::transport
