#pragma once

#include <functional>

#include <uroce/host/host.hpp>
#include <uroce/process/child_process.hpp>

namespace uroce::ports {

/// The other end of a demo or benchmark: a child process on memory links. It ends when this process does, however that
/// happens. Make it before any thread, and before this process's own `Host`.
class PeerProcess : Pinned {
 public:
  /// `serve` must return once `stop_requested` is set.
  PeerProcess(std::span<const HostOptions> ports, const std::function<void(Host&)>& serve);
  ~PeerProcess();

 private:
  std::vector<HostOptions> ports_;
  ChildProcess process_;
};

/// A memif link that no other process uses.
LinkSpec private_link();

}  // namespace uroce::ports
