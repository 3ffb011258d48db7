#pragma once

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
};

enum class ConnectionState : std::uint8_t { connecting, established, closing, closed };

}  // namespace uroce
