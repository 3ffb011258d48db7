#pragma once

#include <array>

#include <uroce/base/time.hpp>
#include <uroce/link/reply_predictor.hpp>
#include <uroce/wire/frame.hpp>

namespace uroce::udp {

/// In a ping-pong, a datagram for the ACK would take as long to send as the one for the reply. So once replies have
/// followed ACKs promptly, an ACK waits a moment, and then shares the reply's datagram.
class DelayedAck {
 public:
  static constexpr Duration longest_delay = std::chrono::microseconds(20);

  struct Copy {
    /// 0 for none.
    std::uint8_t size = 0;
    std::array<std::uint8_t, 95> bytes{};

    bool operator==(const Copy&) const = default;
  };

  /// A program may end or be stopped as soon as it has seen a message, so another process must then send what is in
  /// `backup`. With no backup, nothing is delayed.
  explicit DelayedAck(Copy* backup) : backup_(backup) {}

  bool is_held() const { return held_.size != 0; }
  Time deadline() const { return is_held() ? reply_due_ : never; }
  /// Takes an ACK from the first `count` of the `buffers`, or adds the one that is held, for which they need room.
  /// Returns how many to send.
  std::size_t arrange(std::span<Frame> buffers, std::size_t count, Time now);
  /// All that `arrange` returned has left.
  void on_sent() {
    if (backup_ != nullptr && !is_held()) backup_->size = 0;
  }

 private:
  /// About what it takes to send a datagram.
  static constexpr Duration saving = std::chrono::microseconds(4);
  /// If the program makes no call, the ACK waits about this long for the progress thread.
  static constexpr Duration usual_worst_delay = std::chrono::milliseconds(1);

  Copy* backup_;
  Copy held_;
  ReplyPredictor predictor_{usual_worst_delay / saving};
  /// These are set while the last frame was an ACK, whether it was sent or held.
  Time reply_due_ = never;
  std::uint32_t peer_qp_ = 0;
};

/// Only a datagram's last frame may be shorter than the others, so a delayed ACK lies behind its reply. This puts it
/// first again, because programs expect their request to complete before its reply does.
void put_ack_first(std::span<Frame> frames_of_datagram);

}  // namespace uroce::udp
