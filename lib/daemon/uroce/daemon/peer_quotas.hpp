#pragma once

#include <mutex>

#include <uroce/daemon/config.hpp>

namespace uroce::daemon {

/// The QPs and memory that each peer holds, on all lcores together.
class PeerLedger : Pinned {
 public:
  struct Holding {
    std::uint64_t qps = 0;
    std::uint64_t bytes = 0;
  };
  /// Gives back what was claimed when it is destroyed.
  using Lease = std::shared_ptr<void>;

  /// Lower limits take nothing away.
  void set_limits(const PeerLimits& limits);
  /// Throws std::runtime_error, naming the limit, in words that may go to the peer.
  Lease claim(const IpAddress& peer, Holding wanted);
  std::map<IpAddress, Holding> holdings() const;

 private:
  void release(const IpAddress& peer, Holding held);

  mutable std::mutex mutex_;
  PeerLimits limits_;
  Holding total_;
  std::map<IpAddress, Holding> peers_;
};

}  // namespace uroce::daemon
