#pragma once

#include <mutex>

#include <uroce/daemon/config.hpp>

namespace uroce::daemon {

/// The QPs and memory that each peer holds, on all lcores together.
class PeerQuotas : Pinned {
 public:
  struct Usage {
    std::uint64_t qps = 0;
    std::uint64_t bytes = 0;
  };
  /// Gives back what was claimed when it is destroyed.
  using Lease = std::shared_ptr<void>;

  /// Lower limits take nothing away.
  void set_limits(const PeerLimits& limits);
  /// Throws std::runtime_error, naming the limit, in words that may go to the peer.
  Lease claim(const IpAddress& peer, Usage wanted);
  std::map<IpAddress, Usage> usage_by_peer() const;

 private:
  void release(const IpAddress& peer, Usage held);

  mutable std::mutex mutex_;
  PeerLimits limits_;
  Usage total_;
  std::map<IpAddress, Usage> peers_;
};

}  // namespace uroce::daemon
