#pragma once

#include <bitset>
#include <optional>

#include <uroce/transport/message_placer.hpp>
#include <uroce/transport/reply_queue.hpp>
#include <uroce/wire/frame_run.hpp>
#include <uroce/wire/mrc.hpp>

namespace uroce::transport {

/// The receiving side of a connected QP.
/// - responder.cpp executes requests.
/// - responder_runs.cpp executes a run of like SENDs or WRITEs in one loop.
/// - responder_send_ack_nak.cpp sends ACKs and NAKs.
/// - responder_send_replies.cpp answers READs, atomics and FLUSHes.
/// - responder_selective.cpp holds and reports early packets, if the QP has selective recovery.
/// - responder_mrc.cpp takes the packets of an MRC QP, and reports them.
class Responder {
 public:
  Responder(QpContext& qp, MessagePlacer& placer) : qp_(qp), placer_(placer) {}

  void start();
  void stop();
  /// Forgets all requests so far, and expects `psn` next.
  void restart_at(Psn psn);

  void on_reliable_request(const wire::Packet& packet);
  [[gnu::noinline, gnu::flatten]] void on_unreliable_request(const wire::Packet& packet);
  /// Takes the whole SENDs or WRITEs that follow `last`, for as long as they are in sequence and nothing is amiss.
  void on_run(wire::FrameRun& run, const wire::Packet& last);
  /// For a SEND or WRITE packet that has come before. Its ACK, if it gets one, covers no later packet.
  void on_compared_duplicate(const wire::Packet& packet, bool acknowledge);
  /// Answers a duplicate READ that has no saved reply. False if it has one, or is not wholly behind the expected PSN.
  bool repeat_forgotten_read(const wire::Packet& packet);
  /// Lets an ACK that is due cover all that has been taken again.
  void acknowledge_all() { uncompared_ = 0; }
  void on_probe(const wire::Packet& packet);
  void on_mrc_request(const wire::Packet& packet);
  void on_mrc_probe(const wire::Packet& packet);
  void on_trimmed(const wire::Packet& packet);
  void finish_flush(std::uint64_t serial, bool durable);
  /// The UC messages that have arrived whole.
  std::uint64_t unreliable_messages() const { return unreliable_messages_; }

  /// An ACK or NAK can leave now. These are never paced.
  bool has_acknowledgement() const { return (ack_due_ || nak_) && replies_.due() == nullptr; }
  bool owes_only_ack() const { return ack_due_ && !nak_ && replies_.due() == nullptr; }
  bool has_reply() const { return replies_.due() != nullptr && !replies_.due()->deferred; }
  /// Sends until the burst has only `spare` buffers left.
  void transmit(FrameBurst& burst, std::size_t spare, Time now);

  /// A NAK that ends the connection is about to leave.
  bool is_failing() const { return fatal_ != Verdict::done; }
  Psn expected_psn() const { return Psn(expected_); }

 private:
  struct Selective {
    explicit Selective(PacketPool& pool) : early(pool) {}

    EarlyPackets early;
    // See `wire::SelectiveAck`.
    std::uint32_t reports = 0;
    std::uint32_t probe = 0;
    std::uint32_t duplicates = 0;
    /// A probe or a duplicate must be reported, so the next ACK is a selective one even if nothing is held.
    bool has_news = false;
  };

  struct Mrc {
    /// By PSN, for those from the expected one on.
    std::bitset<wire::mrc::window_packets> arrived;
    std::bitset<wire::mrc::window_packets> ends_message;
    /// Of the WRITEs that wait for earlier data, by their last PSN.
    std::vector<std::pair<Sequence, MessagePlacer::Immediate>> immediates;
    /// The first packet that could not be placed. Its NAK acknowledges all before it, and so waits for those.
    std::optional<std::pair<Sequence, Verdict>> refused;
    /// After the highest PSN that has arrived, and after the highest that had AckReq.
    Sequence highest_end = 0;
    Sequence asked_end = 0;
    /// It holds all arrivals that no SACK has listed.
    SequenceRange unreported;
    std::uint32_t unreported_bytes = 0;
    std::uint64_t received_bytes = 0;
    /// The next SACK as far as its cause decides it.
    wire::mrc::Sack sack;
    Sequence trigger = 0;
    bool sack_due = false;
    bool ack_due = false;
    Ring<wire::mrc::Nack> nacks{64};
    /// For the class of control packets.
    wire::FrameBuilder builder;
  };

  /// Calls `place` with what follows the BTH of each frame, until it returns false. Returns how many it took.
  std::uint32_t take_run(wire::FrameRun& run, auto&& place);
  [[gnu::noinline, gnu::flatten]] void on_write_run(wire::FrameRun& run, std::uint32_t size);
  [[gnu::noinline, gnu::flatten]] void on_send_run(wire::FrameRun& run, std::uint32_t size, bool solicited);
  Verdict execute(const wire::Packet& packet);
  [[gnu::noinline]] Verdict execute_with_reply(const wire::Packet& packet);
  Verdict start_read(const wire::Packet& packet, Reply& reply);
  Verdict run_atomic(const wire::Packet& packet, Reply& reply);
  Verdict start_flush(const wire::Packet& packet);
  [[gnu::noinline]] void on_duplicate(const wire::Packet& packet, Sequence sequence);
  [[gnu::noinline]] void on_gap(const wire::Packet& packet);
  [[gnu::noinline]] void refuse(Verdict verdict);

  wire::Syndrome credits() const;
  void send_reply(Reply& reply, FrameBurst& burst, Time now);
  void give_up(Reply& reply, Verdict verdict);
  void send_acknowledgement(FrameBurst& burst);

  [[gnu::noinline]] void hold_early(const wire::Packet& packet, Sequence sequence);
  [[gnu::noinline]] void execute_early();
  void note_duplicate();
  [[gnu::noinline]] void repeat_part(const Reply& read, const wire::Headers& request, SequenceRange range);
  [[gnu::noinline]] void send_report(FrameBurst& burst);

  void start_mrc();
  /// Notes a packet for the next SACK.
  void note_arrival(const wire::Packet& packet, Sequence sequence, bool is_urgent);
  Verdict take_mrc_packet(const wire::Packet& packet, Sequence sequence);
  /// Passes the packets that are now in order.
  void advance_mrc(const wire::Packet& cause);
  void queue_nack(const wire::Packet& packet, std::uint8_t reason);
  [[gnu::noinline]] void send_mrc_response(FrameBurst& burst);
  wire::mrc::Sack take_sack();

  QpContext& qp_;
  MessagePlacer& placer_;
  Sequence expected_ = 0;
  std::uint32_t msn_ = 0;
  bool ack_due_ = false;
  /// The expected PSN has been NAKed, so later ones are dropped in silence. For UC: the gap has been counted.
  bool awaiting_retry_ = false;
  /// To be sent once earlier replies have been.
  std::optional<wire::Syndrome> nak_;
  /// An error that takes the QP down as its NAK leaves, so that the application cannot destroy the QP before that.
  Verdict fatal_ = Verdict::done;
  /// Tells a FLUSH ticket of this connection from one of an earlier one.
  std::uint16_t generation_ = 0;
  /// How many packets before the expected one the next ACK leaves out.
  std::uint32_t uncompared_ = 0;
  ReplyQueue replies_;
  std::unique_ptr<Selective> selective_;
  std::unique_ptr<Mrc> mrc_;
  std::uint64_t unreliable_messages_ = 0;
};

}  // namespace uroce::transport
