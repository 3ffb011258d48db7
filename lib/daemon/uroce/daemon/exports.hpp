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
  /// Whether a registered region has broken since.
  bool has_broken() const { return std::ranges::any_of(files_, &MappedFile::broken); }

 private:
  Context& context_;
  ProtectionDomain domain_;
  std::map<std::uint32_t, MemoryRegion> by_key_;
  std::vector<std::shared_ptr<MappedFile>> files_;
};

}  // namespace uroce::daemon
