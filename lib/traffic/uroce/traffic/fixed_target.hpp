#pragma once

#include <uroce/api/connect_options.hpp>
#include <uroce/transport/work_request.hpp>

namespace uroce::traffic {

/// What stands in for a connection manager when this end plays an FPGA.
struct FixedTarget {
  std::uint32_t local_qp = 0;
  FixedPeer peer{};
  RemoteAddress memory{};

  /// An RC run starts with this empty WRITE, alone. A peer that is still ahead from an earlier run would take data for
  /// duplicates and acknowledge it unwritten; this way it cannot. The address, which is unused, differs from run to
  /// run, so that a peer with `resync` can tell them apart.
  SendRequest opening(std::uint64_t seed) const { return {.opcode = Opcode::write, .remote = memory + seed % 4096}; }
};

}  // namespace uroce::traffic
