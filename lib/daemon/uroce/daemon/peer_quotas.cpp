#include "peer_quotas.hpp"

#include <fmt/format.h>

#include <uroce/base/text.hpp>

namespace uroce::daemon {

void PeerQuotas::set_limits(const PeerLimits& limits) {
  const std::scoped_lock lock(mutex_);
  limits_ = limits;
}

PeerQuotas::Lease PeerQuotas::claim(const IpAddress& peer, Usage wanted) {
  const std::scoped_lock lock(mutex_);
  const auto found = peers_.find(peer);
  const Usage held = found != peers_.end() ? found->second : Usage{};
  const auto require = [](bool holds, std::string_view key, const std::string& limit) {
    if (!holds) throw std::runtime_error(fmt::format("that would pass the daemon's limit {} = {}", key, limit));
  };
  require(held.qps + wanted.qps <= limits_.qps_per_peer, "qps_per_peer", std::to_string(limits_.qps_per_peer));
  require(held.bytes + wanted.bytes <= limits_.memory_per_peer, "memory_per_peer",
          format_size(limits_.memory_per_peer));
  require(total_.qps + wanted.qps <= limits_.qps, "qps", std::to_string(limits_.qps));
  require(total_.bytes + wanted.bytes <= limits_.memory, "memory", format_size(limits_.memory));

  peers_[peer] = {held.qps + wanted.qps, held.bytes + wanted.bytes};
  total_ = {total_.qps + wanted.qps, total_.bytes + wanted.bytes};
  return {nullptr, [this, peer, wanted](void*) { release(peer, wanted); }};
}

void PeerQuotas::release(const IpAddress& peer, Usage held) {
  const std::scoped_lock lock(mutex_);
  Usage& left = peers_[peer];
  left = {left.qps - held.qps, left.bytes - held.bytes};
  total_ = {total_.qps - held.qps, total_.bytes - held.bytes};
  if (left.qps == 0 && left.bytes == 0) peers_.erase(peer);
}

std::map<IpAddress, PeerQuotas::Usage> PeerQuotas::usage_by_peer() const {
  const std::scoped_lock lock(mutex_);
  return peers_;
}

}  // namespace uroce::daemon
