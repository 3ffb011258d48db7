#include "traffic_totals.hpp"

namespace uroce::daemon {

void TrafficTotals::add(const IpAddress& peer, std::string_view region, Traffic traffic) {
  if (traffic.read == 0 && traffic.written == 0) return;
  const auto add_to = [&](Traffic& sum) { sum = {sum.read + traffic.read, sum.written + traffic.written}; };
  std::string name = peer.to_string();
  const std::scoped_lock lock(mutex_);
  if (totals_.peers.size() >= max_peers && !totals_.peers.contains(name)) name = other_peers;
  add_to(totals_.peers[name]);
  if (!region.empty()) add_to(totals_.regions[std::string(region)]);
}

TrafficTotals::Totals TrafficTotals::totals(const Regions& regions) {
  const std::scoped_lock lock(mutex_);
  std::erase_if(totals_.regions, [&](const auto& entry) { return !regions.contains(entry.first); });
  for (const auto& [name, region] : regions) totals_.regions.try_emplace(name);
  return totals_;
}

Traffic QpTraffic::take(const QueuePair& qp, std::uint64_t control_bytes) {
  const Traffic before = total_;
  total_ = {std::max(before.read, qp.counters().read_bytes),
            std::max(before.written, qp.arrived_bytes() - control_bytes)};
  return {total_.read - before.read, total_.written - before.written};
}

}  // namespace uroce::daemon
