#pragma once

#include <optional>
#include <vector>

#include <uroce/base/time.hpp>
#include <uroce/wire/packet.hpp>

namespace uroce {

/// What a QP forgives a peer that is an FPGA or a switch, with no connection manager.
struct Tolerance {
  /// A packet with a wrong ICRC is counted, and used.
  bool lenient_icrc = false;
  /// Answers go to the MAC address that requests come from.
  bool learns_mac = false;
  /// RC: adopts the PSN of a peer that was reset.
  bool resync = false;
  /// RC: where a peer that was reset starts. Without `resync`, only the first request may go back to it.
  std::optional<Psn> restart_psn{};
};

namespace transport {

/// Tells a peer that was reset from one that is recovering from a loss. Taking the second for the first would repeat or
/// skip a message.
class ResetDetector {
 public:
  /// A peer must keep fewer packets than this in flight.
  static constexpr std::int32_t history = 4096;
  /// A peer that is recovering makes progress sooner than this.
  static constexpr Duration patience = std::chrono::seconds(1);

  /// A reset that shows this close behind the peer's usual start means that its first packets were lost.
  static constexpr std::int32_t lost_opening = 64;

  /// Takes every request packet. True if this one's PSN should become the expected one.
  bool shows_reset(const wire::Packet& packet, Psn expected, Time now);

 private:
  /// The packet that began a message.
  struct Opening {
    std::optional<Psn> psn;
    std::uint32_t fingerprint = 0;
  };

  bool is_from_new_life(const wire::Packet& packet, std::int32_t distance, Time now);

  std::vector<Opening> openings_{history};
  Time progress_at_{};
  Time gap_since_ = never;
};

}  // namespace transport
}  // namespace uroce
