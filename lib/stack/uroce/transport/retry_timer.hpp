#pragma once

#include <algorithm>

#include <uroce/base/time.hpp>
#include <uroce/transport/qp_attributes.hpp>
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
    if (waiting_since_ != never || attributes.timeout == 0) return;
    waiting_since_ = now;
    if (timeout_at_ == never) timeout_at_ = now + wire::timeout_of(attributes.timeout);
    if (attributes.recovery == Recovery::selective)
      adaptive_at_ = now + std::max(shortest_wait_to_probe, 3 * longest_rtt_) * (1 << backoff_);
    else if (attributes.adaptive_retransmit && now < lossy_until_)
      adaptive_at_ = now + std::max(shortest_wait, 3 * longest_rtt_) * (1 << backoff_);
  }

  enum class Verdict : std::uint8_t { timed_out, wait, resend_and_wait };

  /// Call it when the timeout has passed. A peer that is a process may only be waiting for a CPU, which a NIC never
  /// does. So unless it has read all that was sent before the timer started, the timeout is put off, up to `patience`.
  /// If nothing tells how far it has read, the packets may also be lost, and are sent again once.
  Verdict judge_timeout(const QpAttributes& attributes, std::optional<Time> peer_read_until, Time now) {
    const bool is_first = timeout_at_ != put_off_to_;
    if (is_first) started_at_ = timeout_at_ - wire::timeout_of(attributes.timeout);
    const Duration waited = now - started_at_;
    if (peer_read_until >= started_at_ || waited >= patience) return Verdict::timed_out;
    timeout_at_ = put_off_to_ = std::min(now + std::max(shortest_wait, waited / 8), started_at_ + patience);
    return is_first && !peer_read_until ? Verdict::resend_and_wait : Verdict::wait;
  }

  void on_progress(Time now) {
    // After a timeout we cannot tell which copy was acknowledged, so take no RTT sample (Karn's rule).
    if (waiting_since_ != never && !resent_by_timer_) {
      longest_rtt_ = std::max(now - waiting_since_, longest_rtt_ - longest_rtt_ / 16);
      backoff_ = 0;
    }
    resent_by_timer_ = false;
    stop();
  }

  void on_loss(Time now) {
    lossy_until_ = now + std::chrono::seconds(1);
    resent_by_timer_ = timed_out(now);
    stop();
  }

  /// The full timeout keeps running.
  void on_adaptive_retransmit() {
    resent_by_timer_ = true;
    backoff_ = std::min(backoff_ + 1, 16);
    waiting_since_ = adaptive_at_ = never;
  }

  void stop() { waiting_since_ = timeout_at_ = adaptive_at_ = never; }

 private:
  /// 268 ms, which is the timeout 16.
  static constexpr Duration patience{std::int64_t{4096} << 16};
  static constexpr Duration shortest_wait = std::chrono::microseconds(100);
  /// Shorter, because a needless probe is one small packet, while a needless retransmission is a whole window.
  static constexpr Duration shortest_wait_to_probe = std::chrono::microseconds(20);

  Time timeout_at_ = never;
  Time adaptive_at_ = never;
  Time waiting_since_ = never;
  Time lossy_until_ = Time::min();
  /// These two describe a timeout that was put off.
  Time put_off_to_ = never;
  Time started_at_{};
  Duration longest_rtt_{};
  int backoff_ = 0;
  bool resent_by_timer_ = false;
};

}  // namespace uroce::transport
