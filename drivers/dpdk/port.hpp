#pragma once

#include <memory>

#include <uroce/link/link.hpp>

#include "link_spec.hpp"
#include "runtime.hpp"

namespace uroce::dpdk {

struct PortSettings {
  LinkSpec link{};
  /// For links with no address of their own: memif.
  MacAddress mac{};
};

/// Never waits for a peer: `up()` says when one is there. The link finds and loses its peer inside `receive`, so poll
/// it while it is down too, and use it only on the runtime's thread.
std::unique_ptr<Link> open_port(Runtime& runtime, const PortSettings& settings);

}  // namespace uroce::dpdk
