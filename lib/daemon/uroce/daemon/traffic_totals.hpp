#pragma once

#include <map>
#include <mutex>

#include <uroce/daemon/regions.hpp>
#include <uroce/nvme/target.hpp>

namespace uroce::daemon {

using nvme::Traffic;

/// The payload that each peer has moved, and that each region has had, on all lcores together.
class TrafficTotals : Pinned {
 public:
  /// Later ones are counted together, so that no number of peers makes the metrics grow without bound.
  static constexpr std::size_t max_peers = 256;
  static constexpr std::string_view other_peers = "other";

  using ByName = std::map<std::string, Traffic, std::less<>>;
  struct Totals {
    ByName peers{};
    ByName regions{};
  };

  /// `region` is empty for any other service.
  void add(const IpAddress& peer, std::string_view region, Traffic traffic);
  /// It forgets any region but these.
  Totals totals(const Regions& regions);

 private:
  std::mutex mutex_;
  Totals totals_;
};

/// Follows what a peer has read and written through one QP.
class QpTraffic {
 public:
  /// What has been added since the last call. `control_bytes` have arrived, but are no payload.
  Traffic take(const QueuePair& qp, std::uint64_t control_bytes = 0);
  Traffic total() const { return total_; }

 private:
  Traffic total_;
};

}  // namespace uroce::daemon
