#pragma once

#include <uroce/daemon/context.hpp>

namespace uroce::daemon {

/// A protection domain in which some of the daemon's regions are registered, and nothing else that a peer can reach.
class Exports {
 public:
  explicit Exports(Context& context) : context_(context), domain_(context.device) {}

  /// Replaces what is registered. A broken region is left out.
  void offer(const Regions& regions, std::span<const std::string> names);
  const ProtectionDomain& domain() const { return domain_; }
  /// What a WRITE with immediate has just put there.
  Bytes written_by(const Completion& receive) const;

 private:
  Context& context_;
  ProtectionDomain domain_;
  std::map<std::uint32_t, MemoryRegion> by_key_;
};

}  // namespace uroce::daemon
