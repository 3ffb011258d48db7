#pragma once

#include <deque>
#include <vector>

#include <uroce/base/ring.hpp>
#include <uroce/memory/key_table.hpp>
#include <uroce/transport/completion.hpp>
#include <uroce/transport/counters.hpp>
#include <uroce/transport/early_packets.hpp>

namespace uroce::transport {

/// What all the queues of one engine share: its keys, and where they report to.
class Environment {
 public:
  static constexpr std::size_t max_events = 1 << 16;
  static constexpr std::size_t recent_drop_count = 64;

  /// Engines that share keys must all be stopped while a key changes.
  explicit Environment(Entropy entropy, std::shared_ptr<memory::KeyTable> shared_keys = {})
      : key_table(shared_keys ? std::move(shared_keys) : std::make_shared<memory::KeyTable>(std::move(entropy))),
        keys(*key_table) {}

  void raise(EventKind kind, std::uint32_t source);
  /// Counts a dropped frame, and remembers it among the recent ones.
  /// Not marked cold, because GCC 12 then takes the responder, which calls it in many places, for cold too.
  [[gnu::noinline]] DropRecord& drop(const wire::Packet& packet, Fault fault);

  std::shared_ptr<memory::KeyTable> key_table;
  memory::KeyTable& keys;
  /// Whether headers are predicted, and like packets are built and placed in runs. Tests turn it off, to compare the
  /// results.
  bool uses_fast_path = true;
  /// False in a simulation in which nothing reads them. Payloads are then not copied, and ICRCs not computed or
  /// checked. The fast path must be off.
  bool carries_payloads = true;
  /// As the engine was last told.
  Time now{};
  Counters counters;
  std::deque<Event> events;
  /// The IDs of armed CQs that have had a completion.
  std::deque<std::uint32_t> notified_cqs;
  /// QPs that got their first packet while in RTR, which tells the connection manager what a lost RTU did not.
  std::vector<std::uint32_t> newly_established;
  Ring<DropRecord> recent_drops{recent_drop_count};
  PacketPool early_packets;
  /// The most that one QP may have unacknowledged, as `congestion::packet_charge` counts it.
  std::uint32_t qp_window_bytes = 1 << 20;
  /// The largest path MTU of each link.
  std::vector<std::uint32_t> link_path_mtus;
  /// How often a QP has been connected. It wraps.
  std::uint16_t connections = 0;
};

}  // namespace uroce::transport
