#pragma once

#include <memory>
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
  /// Its only element, or inline data that fits. More goes into the request's attachment.
  Sge element;
  std::uint32_t rkey;
  /// Or the key to invalidate, or a FLUSH's bits.
  std::uint32_t immediate;
  std::uint32_t packets;
  /// How many earlier requests of this QP use up a receive at the peer. It wraps.
  std::uint32_t receives_before;
  std::uint32_t length;
  Opcode opcode;
  /// Anything but success is a local error, reported once all earlier requests have completed.
  Status status;
  std::uint8_t sge_count;
  std::uint8_t flags;

  static constexpr std::uint8_t inline_flag = 1;
  static constexpr std::uint8_t signaled_flag = 2;
  static constexpr std::uint8_t fenced_flag = 4;
  static constexpr std::uint8_t solicited_flag = 8;

  static std::uint8_t flags_of(const SendRequest& request) {
    return (request.inline_data.empty() ? 0 : inline_flag) + int{request.signaled} * signaled_flag +
           int{request.fenced} * fenced_flag + int{request.solicited} * solicited_flag;
  }
  bool is_inline() const { return (flags & inline_flag) != 0; }
  bool signaled() const { return (flags & signaled_flag) != 0; }
  bool fenced() const { return (flags & fenced_flag) != 0; }
  bool solicited() const { return (flags & solicited_flag) != 0; }
  bool holds_its_data() const { return is_inline() ? length <= sizeof element : sge_count <= 1; }
  /// From `length` to the flags that show in a packet, to be compared at once.
  std::uint64_t shape() const {
    return load<std::uint64_t>(reinterpret_cast<const std::uint8_t*>(this) + offsetof(SendEntry, length)) |
           std::bit_cast<std::uint64_t>(std::array<std::uint8_t, 8>{0, 0, 0, 0, 0, 0, 0, signaled_flag});
  }

  Sequence end() const { return first + packets; }
  bool carries_data() const { return opcode <= Opcode::write_with_immediate; }
  bool is_write() const { return opcode == Opcode::write || opcode == Opcode::write_with_immediate; }
  bool uses_receive() const { return carries_data() && opcode != Opcode::write; }
  /// Only its own response completes it, never an ACK.
  bool needs_reply() const { return opcode >= Opcode::read && opcode <= Opcode::flush; }
  bool is_local() const { return opcode >= Opcode::local_invalidate; }
};

static_assert(sizeof(SendEntry) == 64 && offsetof(SendEntry, flags) == offsetof(SendEntry, length) + 7);

/// What an atomic adds, swaps in or writes, and what it compares with.
struct AtomicOperands {
  std::uint64_t operand;
  std::uint64_t compare;
};

/// Posted send requests, and the cursor that says which packet is built next.
/// - send_queue.cpp handles one request or packet of any kind.
/// - send_queue_runs.cpp posts, builds and completes a run of plain SENDs or WRITEs in one loop.
class SendQueue : Pinned {
 public:
  explicit SendQueue(QpContext& qp);
  ~SendQueue();

  PostResult post(const SendRequest& request);
  /// Stops at the first request that cannot be posted.
  PostResult post(std::span<const SendRequest> requests);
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
  /// Completes the SENDs and WRITEs that end by `end`, as far as the first request of another kind.
  void complete_data_before(Sequence end);
  /// The receives that completed requests have used up at the peer. It wraps.
  std::uint32_t receives_completed() const { return empty() ? receives_posted_ : entries_.front().receives_before; }

  Sequence next() const { return next_; }
  std::uint64_t unsent_packets() const { return end_ - next_; }
  bool has_current() const { return current_ < entries_.end_index() && current_ < drain_end_; }
  SendEntry& current() { return entries_[current_]; }
  const SendEntry& current() const { return entries_[current_]; }
  void prefetch_current() const {
    for (std::uint64_t index = current_; index < std::min(current_ + 2, entries_.end_index()); ++index)
      prefetch(&entries_[index]);
  }
  bool current_is_oldest() const { return current_ == entries_.begin_index(); }
  LocalMemory current_memory() const { return memory_of(current_); }
  AtomicOperands current_operands() const {
    return load<AtomicOperands>(reinterpret_cast<const std::uint8_t*>(attachment(current_) + stride_ - 1));
  }
  std::uint32_t current_remote_srq() const {
    return is_xrc(qp_.type) ? destinations_->srqs[entries_.slot_of(current_)] : 0;
  }
  std::uint16_t current_link() const {
    return qp_.type == QpType::ud && has_current() ? destinations_->datagrams[entries_.slot_of(current_)].link
                                                   : qp_.attributes.path.link;
  }
  std::uint8_t current_priority() const {
    return qp_.type == QpType::ud && has_current() ? destinations_->datagrams[entries_.slot_of(current_)].priority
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

  /// For a queue that holds one request.
  void renumber(Sequence first) {
    oldest().first = first;
    end_ = oldest().end();
    seek(first);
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
  [[gnu::noinline, gnu::flatten]] bool send_data_packet(FrameBurst& burst, bool ack_request, Time now,
                                                        bool is_again = false);
  /// Builds up to `most` one-packet messages from the cursor on, which all ask for an ACK, for as long as they are
  /// alike. Returns how many. The QP must be reliable, and not paced.
  std::size_t send_run(FrameBurst& burst, std::size_t most);
  /// The same for the Middle packets of a long message, none of which asks for an ACK.
  [[gnu::noinline, gnu::flatten]] std::size_t send_middle_run(FrameBurst& burst, std::size_t most);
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

  /// A UD or XRC request names where it goes. One of these has an element for each slot of `entries_`.
  struct Destinations {
    std::vector<Datagram> datagrams;
    std::vector<std::uint32_t> srqs;
  };
  bool takes_plain_requests() const { return has_plain_entries_ && qp_.environment.uses_fast_path; }
  /// Posts the requests at the start that are SENDs or WRITEs of one packet, and fit into an entry. Returns how many.
  [[gnu::noinline]] std::size_t post_plain(std::span<const SendRequest> requests);
  [[gnu::noinline, gnu::flatten]] PostResult post_any(const SendRequest& request);
  /// For the newest entry, which is otherwise complete.
  void address_datagram(SendEntry& entry, const DatagramTarget& target);
  /// A long payload gets its ICRC while it is copied. Short ones get theirs together, at the end.
  template <bool IsWrite, bool IsLong>
  void build_run(FrameBurst& burst, std::span<const SendEntry> run, std::span<const std::uint8_t* const> messages);
  /// Out of line, so that short messages pay nothing for it.
  [[gnu::noinline]] void build_long_run(FrameBurst& burst, std::span<const SendEntry> run,
                                        std::span<const std::uint8_t* const> messages);
  std::uint64_t index_of(Sequence sequence) const;
  /// What does not fit into a request's entry: its elements, inline data or binding, and last an atomic's operands.
  const Sge* attachment(std::uint64_t index) const { return &attachments_[entries_.slot_of(index) * stride_]; }
  /// A request's elements or inline data.
  const Sge* data_of(std::uint64_t index) const {
    return entries_[index].holds_its_data() ? &entries_[index].element : attachment(index);
  }
  LocalMemory memory_of(std::uint64_t index) const {
    return {qp_.environment.keys, qp_.domain, {data_of(index), entries_[index].sge_count}};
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
  std::unique_ptr<Destinations> destinations_;
  /// Requests that have finished since the last completion.
  std::uint16_t unreported_ = 0;
  bool has_bound_windows_ = false;
  /// The QP has reached RTS since it was last in RESET.
  bool started_ = false;
  /// It has started, and an entry alone can hold a request of one element.
  bool has_plain_entries_ = false;
};

}  // namespace uroce::transport
