#pragma once

#include <atomic>

#include <uroce/base/ring.hpp>
#include <uroce/transport/qp_context.hpp>

namespace uroce::transport {

/// A READ, atomic, FLUSH or ATOMIC WRITE, kept until it is answered and after that for duplicates.
struct Reply {
  Sequence first = 0;
  Sequence end = 0;
  /// The response to send next; `stop` when none is due.
  Sequence next = 0;
  Sequence stop = 0;
  /// Where the data for `next` is, and how much is left.
  RemoteAddress source{};
  std::uint32_t remaining = 0;
  std::uint32_t msn = 0;
  /// An atomic's operand until it is executed, and then the original value.
  std::uint64_t value = 0;
  std::uint64_t compare = 0;
  /// Responses before this one have been sent at least once.
  Sequence first_unsent = 0;
  /// Where `source` is. It differs from request to request on an XRC target.
  memory::DomainId domain{};
  wire::Operation operation = wire::Operation::read;
  /// The next response opens a First or an Only.
  bool opening = true;
  /// A FLUSH that is waiting for its ticket.
  bool deferred = false;
  /// An atomic or ATOMIC WRITE that is waiting for an earlier FLUSH.
  bool unexecuted = false;
  /// A FLUSH that could not be made durable.
  bool failed = false;

  bool due() const { return next != stop; }
  bool answered() const { return first_unsent == end; }

  Access atomic_access() const {
    return operation == wire::Operation::atomic_write ? Access::remote_write : Access::remote_atomic;
  }
  void execute_atomic(std::uint64_t& target) {
    const std::atomic_ref word(target);
    if (operation == wire::Operation::atomic_write) {
      word.store(value, std::memory_order_release);
    } else if (operation == wire::Operation::fetch_add) {
      value = word.fetch_add(value);
    } else {
      word.compare_exchange_strong(compare, value);
      value = compare;
    }
  }
};

/// The latest `max_dest_rd_atomic` replies, in PSN order.
class ReplyQueue {
 public:
  void reset(std::uint32_t capacity) {
    replies_ = Ring<Reply>(capacity);
    oldest_due_ = held_end_ = 0;
    repeats_.clear();
  }

  std::uint32_t capacity() const { return replies_.capacity(); }
  bool has_room() const { return !replies_.full() || (!replies_.empty() && replies_.front().answered()); }

  Reply& add(const Reply& reply) {
    if (replies_.full()) replies_.pop();
    skip_sent();
    if (reply.deferred || reply.unexecuted) held_end_ = replies_.end_index() + 1;
    return replies_.push() = reply;
  }

  /// Part of a READ, to be sent again ahead of all else. Beyond a limit it is left for the peer to ask again.
  void add_repeat(const Reply& part) {
    if (repeats_.size() < max_repeats) repeats_.push_back(part);
  }

  /// The first reply with a response to send, or null.
  const Reply* due() const {
    if (!repeats_.empty()) [[unlikely]]
      return &repeats_.front();
    return oldest_due_ < replies_.end_index() ? &replies_[oldest_due_] : nullptr;
  }
  Reply* due() { return const_cast<Reply*>(std::as_const(*this).due()); }
  void skip_sent() {
    if (!repeats_.empty() && !repeats_.front().due()) [[unlikely]]
      repeats_.erase(repeats_.begin());
    oldest_due_ = std::max(oldest_due_, replies_.begin_index());
    while (oldest_due_ < replies_.end_index() && !replies_[oldest_due_].due()) ++oldest_due_;
  }

  /// The reply that `sequence` belongs to, or null.
  Reply* find(Sequence sequence) {
    for (std::uint64_t index = replies_.begin_index(); index < replies_.end_index(); ++index)
      if (sequence >= replies_[index].first && sequence < replies_[index].end) return &replies_[index];
    return nullptr;
  }
  /// Call after making an earlier reply due again.
  void rescan() {
    oldest_due_ = 0;
    skip_sent();
  }

  /// Whether an atomic or ATOMIC WRITE that arrives now has to wait its turn.
  bool holds_back_atomics() const {
    for (std::uint64_t index = oldest_due_; index < held_end_; ++index)
      if (replies_[index].deferred || replies_[index].unexecuted || replies_[index].failed) return true;
    return false;
  }

 private:
  static constexpr std::size_t max_repeats = 128;

  Ring<Reply> replies_{0};
  std::vector<Reply> repeats_;
  std::uint64_t oldest_due_ = 0;
  /// No reply from this index on has had to wait.
  std::uint64_t held_end_ = 0;
};

}  // namespace uroce::transport
