#pragma once

#include <optional>
#include <string_view>

#include <uroce/transport/qp_attributes.hpp>
#include <uroce/wire/cm_message.hpp>
#include <uroce/wire/path.hpp>

namespace uroce {

/// What the connecting end chooses about a path. The accepting end follows it.
struct PathOptions {
  RoceVersion version = RoceVersion::v2;
  /// DSCP × 4 + ECN.
  std::uint8_t traffic_class = 0;
  std::uint8_t hop_limit = 64;
  std::uint32_t flow_label = 0;
  /// In the VLAN tag, instead of the port's. Each end sets its own.
  std::optional<std::uint8_t> priority{};

  bool operator==(const PathOptions&) const = default;
};

/// A peer's QP that was set up by hand.
struct FixedPeer {
  std::uint32_t qp = 0;
  /// The first PSN of each direction.
  Psn psn{};
  /// UD.
  std::uint32_t qkey = wire::rdma_cm_qkey;
  /// For a peer that speaks no ARP or neighbour discovery.
  std::optional<MacAddress> mac{};
  /// RC: the first request, which must be an empty WRITE and alone, moves to the PSN that the peer turns out to expect.
  bool finds_psn = false;

  bool operator==(const FixedPeer&) const = default;
};

struct ConnectOptions {
  // The connecting end's values of these four serve both ends.
  PathOptions path{};
  /// The most to use; 0 is what the link carries. It is lowered to what the peer's link carries.
  std::uint32_t path_mtu = 0;
  /// 4.096 µs × 2^timeout: 268 ms, so that a dead peer shows after about 2 s.
  std::uint8_t timeout = 16;
  std::uint8_t retry_count = 7;

  /// How many READs and atomics this end serves at once, and how many it makes.
  std::uint8_t responder_resources = 16;
  std::uint8_t initiator_depth = 16;
  /// How often the peer retries when this end has no receive posted (7 is for ever), and after how long (60 µs).
  std::uint8_t rnr_retry = 7;
  std::uint8_t min_rnr_timer = 5;
  bool adaptive_retransmit = true;
  /// At most 56 bytes to connect and 196 to accept; for UD, 180 and 136.
  PrivateData private_data{};
  /// Does without the connection manager. The path MTU must then be the peer's, and 0 means 1024.
  std::optional<FixedPeer> fixed{};
  /// What the connecting end asks for. It gets `selective` only from a uroce peer that `accepts_selective`.
  Recovery recovery = Recovery::go_back_n;
  bool accepts_selective = true;
  /// The first PSN that this end expects, and so that the peer sends. By default it is random.
  std::optional<Psn> first_psn{};
  /// For this end's QP, instead of the engine's.
  std::shared_ptr<const CongestionSettings> congestion{};

  bool operator==(const ConnectOptions&) const = default;
};

/// Private data that holds text, such as a name.
inline PrivateData private_text(std::string_view text) {
  return Bytes(reinterpret_cast<const std::uint8_t*>(text.data()), text.size());
}
/// Cut to what any refusal carries. The peer's `Connection::error` quotes it.
inline PrivateData refusal_saying(std::string_view text) {
  return private_text(text.substr(0, wire::private_data_room(wire::CmKind::sidr_rep)));
}
/// Without the padding.
inline std::string_view text_in(Bytes private_data) {
  const std::string_view text(reinterpret_cast<const char*>(private_data.data()), private_data.size());
  return text.substr(0, text.find('\0'));
}

enum class ConnectionState : std::uint8_t { connecting, established, closing, closed };

}  // namespace uroce
