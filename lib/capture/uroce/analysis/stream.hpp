#pragma once

#include <uroce/analysis/ack_checker.hpp>
#include <uroce/analysis/message_checker.hpp>
#include <uroce/analysis/report.hpp>
#include <uroce/analysis/sequence.hpp>

namespace uroce::analysis {

/// How many PSNs an answer may lag behind the newest request.
inline constexpr std::int32_t longest_unanswered = 1 << 17;

/// A QP's requests count PSNs of their own, and its responses those of its peer's requests.
struct Track {
  Sequence sequence{};
  MessageChecker messages{};
  /// While it is going over old PSNs one by one: the next of them.
  std::optional<Psn> resend{};
};

/// A request that calls for an answer.
struct Awaited {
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
  /// The best guess, from either direction, or 0.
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
  /// Whether one direction may be judged by the other.
  bool is_peer_sure = false;
  /// Whether no other stream could have been its peer, by their PSNs.
  bool is_peer_likely = false;
  /// The ID in the connection message that opened it.
  std::optional<std::uint32_t> cm_id{};
  /// Where it waits for a peer in the table's index.
  std::optional<std::uint32_t> listed_block{};

  Track requests{};
  Track responses{};
  /// The first and last PSN that an answer may have.
  Psn oldest_request{};
  Psn request_reach{};
  bool has_requests = false;
  std::vector<Awaited> awaited{};
  /// Of the ACKs that it gets.
  AckChecker acks{};
  /// Its last ACK that fitted no requester, while it has no peer.
  std::optional<AckChecker::Ack> stray_ack{};
  /// Whether its newest response was a message's last.
  bool has_finished_response = true;
  /// Whether it has shown a loss or a retransmission.
  bool is_disturbed = false;
  /// Whether any frame had headers that can be believed.
  bool has_sound_frame = false;
  Time last_mark = never;
  /// The pause clock's reading at its last packet of this priority.
  Duration pause_reading{};
  std::uint8_t priority = UINT8_MAX;
};

}  // namespace uroce::analysis
