// Sending single packets again, without going back.
#include "requester.hpp"

namespace uroce::transport {

void Requester::repair(FrameBurst& burst, std::size_t spare, Time now) {
  if (mrc_)
    repair_mrc({burst, spare, now});
  else if (selective_)
    repair_selectively({burst, spare, now});
  else
    resend_oldest_and_newest({burst, spare, now});
}

/// A peer that is only slow thus gets two packets twice, and not a whole window. If packets were lost, the oldest ends
/// the peer's silence after a NAK, and the newest shows it any gap that is left, which it answers with a NAK.
void Requester::resend_oldest_and_newest(const Turn& turn) {
  for (; ends_to_resend_ > 0 && queue_.next() > unacked_; --ends_to_resend_) {
    const Sequence sequence = ends_to_resend_ == 2 ? unacked_ : queue_.next() - 1;
    const SendEntry& entry = queue_.entry_at(sequence);
    const SequenceRange range = entry.needs_reply() ? SequenceRange{std::max(unacked_, piece_start(entry, sequence)),
                                                                    piece_end(entry, sequence)}
                                                    : SequenceRange{sequence, sequence + 1};
    if (!has_room(turn)) return;
    if (!resend(range, turn) || range.end == queue_.next()) break;
  }
  ends_to_resend_ = 0;
  looks_for_losses_ = false;
}

bool Requester::resend(SequenceRange range, const Turn& turn) {
  const SendQueue::Cursor cursor = queue_.jump_to(range.first);
  turn.burst.disable_zero_copy();
  const SendEntry& entry = queue_.current();
  if (entry.needs_reply()) build_request_for_reply(turn.burst, range.end - range.first, turn.now);
  const bool sent = entry.needs_reply() || (entry.status == Status::success && send_packet(turn.burst, true, turn.now));
  queue_.return_to(cursor);
  if (!sent) {
    rewind();  // a local error is reported in its turn
    settle_budget();
    return false;
  }
  qp_.count_retransmission();
  if (selective_ && !mrc_) selective_->board.on_resent(range, first_unsent_);
  timer_.on_request(qp_.attributes, turn.now);
  return true;
}

}  // namespace uroce::transport
