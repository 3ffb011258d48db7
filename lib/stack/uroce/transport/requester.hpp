#pragma once

#include <uroce/congestion/congestion_window.hpp>
#include <uroce/transport/entropy_set.hpp>
#include <uroce/transport/retry_timer.hpp>
#include <uroce/transport/scoreboard.hpp>
#include <uroce/transport/send_log.hpp>
#include <uroce/transport/send_queue.hpp>

namespace uroce::transport {

/// What a QP wants of the scheduler.
enum class Demand : std::uint8_t {
  none,
  /// It could send if the link's flight budget were not spent.
  budget,
  ready,
};

/// The sending side of an RC QP.
/// - requester.cpp sends requests.
/// - requester_receive_ack_nak.cpp handles ACKs, NAKs, replies and timeouts.
/// - requester_resend.cpp sends single packets again.
/// - requester_selective.cpp finds lost packets, if the QP has selective recovery.
/// - requester_mrc.cpp does that for an MRC QP, and chooses its paths.
/// - requester_congestion.cpp times each packet, and tells congestion control what becomes of it.
class Requester : Pinned {
 public:
  Requester(QpContext& qp, SendQueue& queue) : qp_(qp), queue_(queue) {}
  ~Requester() { use_budget(nullptr); }

  void start();
  /// Forgets what is in flight.
  void stop();
  void find_peers_psn() { psn_moves_left_ = 4; }
  void use_budget(congestion::FlightBudget* budget);

  Demand demand() const;
  /// Sends until the burst has only `spare` buffers left.
  void transmit(FrameBurst& burst, std::size_t spare, Time now);
  /// Sends the next packet if it is the only one waiting, and nothing can stop it.
  [[gnu::flatten]] bool transmit_lone_packet(FrameBurst& burst, Time now);
  /// The adaptive timer has expired, or selective recovery has had a response that may reveal a loss, so `repair`
  /// should run before `transmit`.
  bool looks_for_losses() const { return looks_for_losses_; }
  [[gnu::noinline]] void repair(FrameBurst& burst, std::size_t spare, Time now);
  [[gnu::noinline, gnu::flatten]] void on_response(const wire::Packet& packet, Time now);
  void on_mrc_response(const wire::Packet& packet, Time now);
  void on_telemetry(const wire::Packet& packet, Time now);
  /// A CNP has come.
  void on_mark() {
    if (timed_) timed_->is_marked = true;
  }
  /// See `RetryTimer::judge_timeout`.
  void on_timer(Time now, std::optional<Time> peer_read_until);

  Time deadline() const { return std::min(timer_.deadline(), rnr_until_); }
  Sequence first_unsent() const { return first_unsent_; }
  /// What READs and atomics have brought back so far.
  std::uint64_t fetched_bytes() const { return fetched_bytes_; }

 private:
  struct Selective {
    Selective(PacketPool& pool, std::uint32_t window) : early(pool), board(window) {}

    /// Responses that came ahead of a missing one.
    EarlyPackets early;
    Scoreboard board;
    bool probe_due = false;
  };
  /// For MRC, and for congestion control that uses ACKs.
  struct Timed {
    SendLog log{};
    /// It turns a window of bytes into one of packets.
    double mean_packet_bytes = 0;
    double bytes_until_telemetry = 0;
    bool is_marked = false;
  };

  struct Mrc {
    EntropySet paths;
    /// To be sent again, as the window allows.
    std::vector<Sequence> lost{};
    /// When the latest packet or probe was sent that is known to have arrived.
    Time newest_arrival = Time::min();
    Duration least_round_trip = Duration::max();
    /// The most by which a packet has been seen to be overtaken, lately.
    Duration reordering{};
    std::uint32_t received = 0;
    std::uint16_t probe_id = 0;
    /// The IDs of the latest probes, and when each was sent. An ID gives its own place.
    std::array<std::pair<std::uint16_t, Time>, 16> probes{};
    Time next_path_probe{};
  };

  struct Turn {
    FrameBurst& burst;
    std::size_t spare;
    Time now;
  };
  enum class Missing : std::uint8_t { requests, responses };

  static bool is_positive(const wire::Headers& headers) {
    return headers.info().aeth == 0 || headers.syndrome.kind() == wire::Syndrome::Kind::ack;
  }
  static bool is_plain_ack(const wire::Headers& headers) {
    return headers.info().operation == wire::Operation::ack && is_positive(headers);
  }

  std::uint32_t in_flight() const { return queue_.next() - unacked_ - arrived_early_; }
  std::uint32_t charge() const { return congestion::packet_charge(qp_.mtu()); }
  bool budget_spent(std::uint32_t more_packets) const {
    return budget_ != nullptr &&
           budget_->used + (in_flight() + more_packets) * std::uint64_t{charge()} >= budget_->limit + charged_;
  }
  void settle_budget();

  /// A READ is asked for in pieces of at most half the window, each a READ request of its own. This gives where the
  /// piece that holds `sequence` ends. Pieces never move, because a repeated request must stay within the original.
  Sequence piece_end(const SendEntry& entry, Sequence sequence) const;
  Sequence piece_start(const SendEntry& entry, Sequence sequence) const;
  bool lacks_credit(const SendEntry& entry) const;
  /// How many new packets may leave before a window, a budget, the pacer or a recovery could stop one.
  std::uint32_t unhindered_packets() const;
  /// The common case, which checks none of those limits for each packet. It stops at any request that may have to wait.
  [[gnu::noinline, gnu::flatten]] void send_unhindered(FrameBurst& burst, std::size_t count, Time now);
  /// Sends the packets that can be built in one loop, and returns how many. `answered_end` follows the last that asked
  /// for an ACK.
  std::size_t send_run(FrameBurst& burst, std::size_t most, Sequence& answered_end);
  [[gnu::noinline]] void send_data(FrameBurst& burst, Time now);
  bool send_packet(FrameBurst& burst, bool ack_request, Time now) {
    return timed_ ? send_timed_packet(burst, ack_request, now) : queue_.send_data_packet(burst, ack_request, now);
  }
  [[gnu::noinline]] void send_request_for_reply(FrameBurst& burst, Time now);
  /// For `packets` responses from the cursor on. Its local keys are checked only when those arrive.
  void build_request_for_reply(FrameBurst& burst, std::uint32_t packets, Time now);
  void on_sent(Sequence from, bool wants_answer, Time now);
  [[gnu::noinline]] void finish_locally();
  void fail(Status status);

  bool acknowledge_before(Sequence end, Time now);
  void advance_unacked(Sequence to, Time now);
  bool moves_to_peers_psn(const wire::Headers& headers);
  void take_in_turn(const wire::Packet& packet, Time now);
  void on_reply(const wire::Packet& packet, Time now);
  void on_nak(const wire::Packet& packet, Time now);
  void on_rnr(std::uint8_t timer_code, Time now);
  void on_credits(std::uint8_t code);
  void retry(Time now);
  void rewind();

  bool has_room(const Turn& turn) const { return turn.burst.room() > turn.spare && qp_.pacer.allows(turn.now); }
  /// False if the turn has to end.
  bool resend(SequenceRange range, const Turn& turn);
  void resend_oldest_and_newest(const Turn& turn);

  [[gnu::noinline]] void on_selective_response(const wire::Packet& packet, Sequence sequence, Time now);
  void hold_early(const wire::Packet& packet, Sequence sequence);
  void repair_selectively(const Turn& turn);
  /// False if the turn has to end.
  bool resend_lost(SequenceRange gap, Sequence arrived_end, Missing missing, const Turn& turn);
  void send_probe(FrameBurst& burst, Time now);
  void count_early_arrivals();

  [[gnu::noinline]] bool send_timed_packet(FrameBurst& burst, bool ack_request, Time now);
  void ask_for_telemetry(FrameBurst& burst, Time now);
  /// For an ACK that has acknowledged the packets from `first` on.
  [[gnu::noinline]] void report_progress(Sequence first, Time now);
  void report_ack(std::uint64_t bytes, std::optional<Time> sent_at, Time now);
  [[gnu::noinline]] void report_loss(std::uint64_t bytes, Time now);
  std::uint64_t bytes_in_flight() const;
  void follow_rate_control();

  void on_sack(const wire::mrc::Sack& sack, Sequence arrived_end, Time now);
  void on_arrived(SequenceRange range, Time now);
  void on_nack(const wire::mrc::Nack& nack, Time now);
  void mark_lost(SendLog::Entry& entry, Time now);
  void find_mrc_losses(Time now);
  void repair_mrc(const Turn& turn);
  /// Returns the path for the next packet, and may first probe one that is out of use.
  EntropySet::Index choose_path(FrameBurst& burst, Time now);
  void send_mrc_probe(FrameBurst& burst, EntropySet::Index path, Time now);
  void limit_immediates();

  QpContext& qp_;
  SendQueue& queue_;
  Sequence unacked_ = 0;
  Sequence first_unsent_ = 0;
  /// The PSN after the last packet that the peer must answer.
  Sequence answer_due_before_ = 0;
  /// The PSN after a packet that was sent without credit. Nothing else is sent until it is acknowledged.
  Sequence probe_end_ = 0;
  congestion::FlightBudget* budget_ = nullptr;
  std::uint64_t charged_ = 0;
  congestion::CongestionWindow window_;
  /// Unacknowledged PSNs that are known to have arrived, and so no longer count as in flight.
  std::uint32_t arrived_early_ = 0;
  std::uint32_t credit_limit_ = 0;
  bool looks_for_losses_ = false;
  bool credits_limited_ = false;
  /// Set from a rewind until progress, so that one loss causes one retry.
  bool recovering_ = false;
  /// 2 while the oldest and the newest packet are to be sent again, and 1 while only the newest is.
  std::uint8_t ends_to_resend_ = 0;
  std::uint8_t replies_due_ = 0;
  std::uint8_t retries_used_ = 0;
  std::uint8_t rnr_retries_used_ = 0;
  /// Not 0 until the first request has been acknowledged, if that is to find the peer's PSN.
  std::uint8_t psn_moves_left_ = 0;
  Time rnr_until_ = never;
  RetryTimer timer_;
  std::unique_ptr<Selective> selective_;
  std::unique_ptr<Timed> timed_;
  std::unique_ptr<Mrc> mrc_;
  std::uint64_t fetched_bytes_ = 0;
};

}  // namespace uroce::transport
