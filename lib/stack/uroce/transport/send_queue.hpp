#pragma once

#include <vector>

#include <uroce/base/ring.hpp>
#include <uroce/transport/local_memory.hpp>
#include <uroce/transport/qp_context.hpp>

namespace uroce::transport {

/// A posted send request. It is given its PSNs when posted, so that any of its packets can be built at any time.
struct alignas(64) SendEntry {
  std::uint64_t id;
  Sequence first;
  std::uint64_t address;
  std::uint64_t operand;
  std::uint64_t compare;
  std::uint32_t rkey;
  /// Or the key to invalidate, or a FLUSH's bits.
  std::uint32_t immediate;
  std::uint32_t length;
  std::uint32_t packets;
  /// How many earlier requests of this QP use up a receive at the peer. It wraps.
  std::uint32_t receives_before;
  Opcode opcode;
  /// Anything but success is a local error, reported once all earlier requests have completed.
  Status status;
  std::uint8_t sge_count;
  bool is_inline : 1;
  bool signaled : 1;
  bool fenced : 1;
  bool solicited : 1;

  Sequence end() const { return first + packets; }
  bool carries_data() const { return opcode <= Opcode::write_with_immediate; }
  bool is_write() const { return opcode == Opcode::write || opcode == Opcode::write_with_immediate; }
  bool uses_receive() const { return carries_data() && opcode != Opcode::write; }
  /// Only its own response completes it, never an ACK.
  bool needs_reply() const { return opcode >= Opcode::read && opcode <= Opcode::flush; }
  bool is_local() const { return opcode >= Opcode::local_invalidate; }
};

/// Posted send requests, and the cursor that says which packet is built next.
class SendQueue : Pinned {
 public:
  explicit SendQueue(QpContext& qp);
  ~SendQueue();

  PostResult post(const SendRequest& request);
  /// What `post` would return.
  PostResult check(const SendRequest& request) const;
  std::size_t room() const { return entries_.capacity() - entries_.size(); }
  void start(Psn first);
  void flush();
  void reset();

  bool empty() const { return entries_.empty(); }
  SendEntry& oldest() { return entries_.front(); }
  LocalMemory oldest_memory() const { return memory_of(entries_.begin_index()); }
  void complete_oldest(Status status);
  /// The receives that completed requests have used up at the peer. It wraps.
  std::uint32_t receives_completed() const { return empty() ? receives_posted_ : entries_.front().receives_before; }

  Sequence next() const { return next_; }
  bool has_current() const { return current_ < entries_.end_index() && current_ < drain_end_; }
  SendEntry& current() { return entries_[current_]; }
  const SendEntry& current() const { return entries_[current_]; }
  void prefetch_current() const {
    for (std::uint64_t index = current_; index < std::min(current_ + 2, entries_.end_index()); ++index) {
      prefetch(&entries_[index]);
      prefetch(attachment(index));
    }
  }
  bool current_is_oldest() const { return current_ == entries_.begin_index(); }
  LocalMemory current_memory() const { return memory_of(current_); }
  std::uint16_t current_link() const;
  std::uint8_t current_priority() const {
    return qp_.type == QpType::ud && has_current() ? datagrams_[entries_.slot_of(current_)].priority
                                                   : qp_.attributes.path.priority();
  }
  void advance(std::uint32_t packets) {
    next_ += packets;
    if (next_ == current().end()) ++current_;
  }
  /// `sequence` must lie in the oldest request, or follow the last completed one.
  void seek(Sequence sequence) {
    current_ = entries_.begin_index();
    next_ = sequence;
  }

  struct Cursor {
    std::uint64_t index;
    Sequence next;
  };
  /// `sequence` must have been sent, and not completed.
  const SendEntry& entry_at(Sequence sequence) const { return entries_[index_of(sequence)]; }
  Cursor jump_to(Sequence sequence) {
    return {std::exchange(current_, index_of(sequence)), std::exchange(next_, sequence)};
  }
  void return_to(Cursor cursor) {
    current_ = cursor.index;
    next_ = cursor.next;
  }

  /// Builds the SEND or WRITE packet at the cursor, and advances. On a local error it sets the request's status
  /// instead.
  bool send_data_packet(FrameBurst& burst, bool ack_request, Time now);
  /// Carries out the bind or invalidate at the cursor.
  Status run_local_operation();

  /// For SQD: requests whose first PSN is `unsent` or later are held back until `resume`.
  void drain_from(Sequence unsent);
  void resume() { drain_end_ = no_drain; }
  bool drained() const { return entries_.begin_index() >= drain_end_; }

 private:
  /// Completes the frame without copying its payload, or returns false.
  [[gnu::noinline]] bool send_zero_copy(FrameBurst& burst, std::uint8_t* header_end, Time now);
  /// Completes the frame from any list of elements.
  [[gnu::noinline]] bool gather_payload(const wire::FrameBuilder& builder, FrameBurst& burst, MutableBytes payload,
                                        Time now);
  static constexpr std::uint64_t no_drain = ~std::uint64_t{0};

  struct Datagram {
    wire::FrameBuilder builder;
    std::uint32_t qp;
    std::uint32_t qkey;
    std::uint16_t link;
    std::uint8_t priority;
  };

  PostResult check(const SendRequest& request, std::uint64_t length) const;
  std::uint64_t index_of(Sequence sequence) const;
  /// A request's scatter/gather list, inline data or binding.
  const Sge* attachment(std::uint64_t index) const { return &attachments_[entries_.slot_of(index) * stride_]; }
  LocalMemory memory_of(std::uint64_t index) const {
    return {qp_.environment.keys, qp_.domain, {attachment(index), entries_[index].sge_count}};
  }

  QpContext& qp_;
  Ring<SendEntry> entries_;
  std::uint64_t current_ = 0;
  std::uint64_t drain_end_ = no_drain;
  Sequence next_ = 0;
  Sequence end_ = 0;
  std::uint32_t receives_posted_ = 0;
  std::uint32_t stride_;
  std::vector<Sge> attachments_;
  std::vector<Datagram> datagrams_;
  /// Requests that have finished since the last completion.
  std::uint16_t unreported_ = 0;
  bool has_bound_windows_ = false;
};

}  // namespace uroce::transport
