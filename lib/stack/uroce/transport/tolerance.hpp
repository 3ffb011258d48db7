#pragma once

#include <optional>

#include <uroce/wire/psn.hpp>

namespace uroce {

/// What a QP forgives a peer that is an FPGA or a switch, with no connection manager.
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
