#pragma once

#include <uroce/analysis/ack_checker.hpp>
#include <uroce/analysis/message_checker.hpp>
#include <uroce/analysis/report.hpp>
#include <uroce/analysis/sequence.hpp>

namespace uroce::analysis {

/// How many PSNs an answer may lag behind the newest request.
inline constexpr std::int32_t longest_unanswered = 1 << 17;

/// One run of PSNs. A QP has two: that of its requests, and that of its responses, which use the peer's PSNs.
struct PsnSpace {
  Sequence sequence{};
  MessageChecker messages{};
  /// During a retransmission: the PSN that would continue it.
  std::optional<Psn> resend{};
};

/// A request that calls for an answer.
struct PendingRequest {
  Psn psn{};
  Time sent{};
  wire::Operation operation{};
  std::optional<std::uint32_t> read_length{};
};

/// What is known of two hosts, in one direction.
struct Route {
  std::size_t streams = 0;
  Time last_mark = never;
};

/// What the analyser keeps for one Direction.
struct Stream {
  /// The path MTU as either direction has shown it, or 0.
  std::uint32_t mtu() const { return own_mtu == 0 && peer != nullptr ? peer->own_mtu : own_mtu; }

  Direction totals{};
  /// Its place in the order of appearance.
  std::uint32_t index = 0;
  wire::Service service = wire::Service::cnp;
  std::uint16_t udp_source_port = 0;
  std::uint32_t own_mtu = 0;
  Route* route = nullptr;
  Route* route_back = nullptr;

  Stream* peer = nullptr;
  Pairing pairing = Pairing::none;
  /// Whether the pairing is certain, so that one direction may be checked against the other.
  bool is_peer_sure = false;
  /// Whether no other stream could have been its peer, by their PSNs.
  bool is_peer_likely = false;
  /// The ID in the connection message that opened it.
  std::optional<std::uint32_t> cm_id{};
  /// While it has no peer: the block of PSNs under which the table has indexed it.
  std::optional<std::uint32_t> indexed_block{};

  PsnSpace requests{};
  PsnSpace responses{};
  /// The first and last PSN that an answer may have.
  Psn oldest_request{};
  Psn last_request_psn{};
  bool has_requests = false;
  std::vector<PendingRequest> pending{};
  /// Checks the ACKs that this stream's requests get.
  AckChecker acks{};
  /// Its last ACK that fitted no requester, while it has no peer.
  std::optional<AckChecker::Ack> unmatched_ack{};
  /// Whether its newest response was a message's last.
  bool has_finished_response = true;
  /// Whether it has shown a loss or a retransmission.
  bool has_seen_loss = false;
  /// Whether any of its frames was undamaged.
  bool has_intact_frame = false;
  Time last_mark = never;
  /// The pause clock's reading at its last packet of this priority.
  Duration pause_reading{};
  std::uint8_t priority = UINT8_MAX;
};

}  // namespace uroce::analysis
