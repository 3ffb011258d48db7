#pragma once

#include <functional>

#include <uroce/host/host.hpp>
#include <uroce/process/child_process.hpp>

namespace uroce::ports {

/// The other end of a demo or benchmark: a child process on a memif link. It ends when this process does, however that
/// happens. Make it before any thread, and before this process's own `Host`.
class PeerProcess : Pinned {
 public:
  /// `serve` must return once `stop_requested` is set.
  PeerProcess(const HostOptions& options, const std::function<void(Host&)>& serve);
  ~PeerProcess();

 private:
  LinkSpec link_;
  ChildProcess process_;
};

/// A memif link that no other process uses.
LinkSpec private_link();

}  // namespace uroce::ports
