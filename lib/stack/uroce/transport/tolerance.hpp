#pragma once

#include <optional>

#include <uroce/wire/psn.hpp>

namespace uroce {

/// Relaxed rules for a simple peer, such as an FPGA or a switch, that has no connection manager.
struct Tolerance {
  /// A packet with a wrong ICRC is counted, and used.
  bool lenient_icrc = false;
  /// Answers go to the MAC address that requests come from.
  bool learns_mac = false;
  /// RC: adopts the PSN of a peer that was reset.
  bool resync = false;
  /// RC: where a peer that was reset starts. Without `resync`, it may go back there only before the QP's next request.
  std::optional<Psn> restart_psn{};
};

}  // namespace uroce
