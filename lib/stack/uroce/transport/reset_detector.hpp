#pragma once

#include <vector>

#include <uroce/transport/message_placer.hpp>
#include <uroce/transport/tolerance.hpp>

namespace uroce::transport {

/// Tells a peer that was reset from one that is retransmitting, by comparing each packet with the one that came under
/// its PSN before. While they are the same it cannot tell, so it lets no ACK cover more than has been compared.
class ResetDetector {
 public:
  /// A peer must keep fewer packets than this in flight.
  static constexpr std::int32_t history = 4096;
  /// A peer that is retransmitting makes progress sooner than this.
  static constexpr Duration progress_timeout = std::chrono::seconds(1);
  /// A reset that shows this close behind the peer's usual start means that its first packets were lost.
  static constexpr std::int32_t lost_opening = 64;
  /// A peer that goes back to one PSN this often has had the packets before it acknowledged, and has not just lost
  /// them.
  static constexpr int returns_to_trust = 2;

  struct Decision {
    enum class Action : std::uint8_t {
      /// Ordinary RC applies.
      deliver,
      /// A duplicate, to be acknowledged with its own PSN.
      acknowledge,
      /// A duplicate that gets no ACK.
      ignore,
      /// A duplicate READ, to be answered even if an error has made the responder forget it.
      read_again,
      /// Expect `psn`, and then deliver the packet.
      restart,
    };

    Action action = Action::deliver;
    Psn psn{};
    /// For a restart in the middle of a WRITE whose earlier bytes are in place.
    std::optional<PartialWrite> write{};
  };

  explicit ResetDetector(const QpContext& qp) : qp_(qp) { taken_.reserve(history); }

  /// Call each time that the QP is made ready. What has been seen is kept, so that an error repeats no request.
  void arm(const Tolerance& tolerance);
  /// Takes every request packet.
  Decision examine(const wire::Packet& packet, Psn expected, Time now);

 private:
  struct Taken {
    std::uint32_t psn : 24 = 0;
    std::uint32_t is_known : 1 = 0;
    std::uint32_t opens : 1 = 0;
    std::uint32_t fingerprint = 0;
  };

  /// A place among the duplicates.
  struct Position {
    Psn psn{};
    /// Where the latest message began, if its first packet was among them.
    std::optional<Psn> message{};
    std::optional<PartialWrite> write{};
  };

  /// Packets that came after missing ones.
  struct Gap {
    Psn first{};
    Psn latest{};
    /// How often the peer has gone back to `first`.
    int returns = 0;
  };

  /// The duplicates since the QP last made progress.
  struct Replay {
    Psn first{};
    /// All from `first` up to here have been compared.
    Position next{};
    /// The first packet that memory does not hold. It must come again if the peer turns out to have been reset.
    std::optional<Position> doubtful{};
    std::optional<Gap> gap{};
    /// Memory no longer holds the latest message.
    bool is_overwritten = false;
    /// The peer has gone back more than once.
    bool is_repeated = false;
  };

  void take(const wire::Packet& packet, Time now);
  const Taken* taken_under(Psn psn) const;
  bool differs(const wire::Packet& packet) const;
  bool has_waited(Time now) const;

  Decision examine_duplicate(const wire::Packet& packet, Psn expected, Time now);
  Psn opening_of(Psn psn) const;
  bool awaits_missing_duplicates(Replay& replay, Psn psn) const;
  static bool trusts_gap(Replay& replay, Psn psn);
  Replay& follow(const wire::Packet& packet);
  PartialWrite write_at(const Position& position) const;
  bool memory_holds(const Position& position, const wire::Packet& packet) const;
  bool may_acknowledge(const Replay& replay, const wire::Packet& packet, bool is_latest) const;
  Decision restart_within(const Replay& replay, const wire::Packet& packet, Psn expected, Time now);
  Psn including_lost_opening(Psn psn, Psn expected) const;
  Decision restart(Psn from, const wire::Packet& packet, Time now);

  const QpContext& qp_;
  bool resync_ = false;
  std::optional<Psn> start_;
  /// No request has been taken since `arm`.
  bool is_newly_armed_ = false;
  /// By distance from `start_`. It grows into its reserved room, so an idle QP touches little memory.
  std::vector<Taken> taken_;
  std::optional<Psn> latest_;
  /// The first PSN of the message that was unfinished before the latest packet, and after it.
  std::optional<Psn> open_before_;
  std::optional<Psn> open_after_;
  std::optional<Replay> replay_;
  Time progress_at_{};
  Time gap_since_ = never;
  Time overwritten_since_ = never;
};

}  // namespace uroce::transport
