#include "host_addresses.hpp"

#include <fmt/format.h>

#include <sstream>

#include <uroce/link/qp_owners.hpp>

namespace uroce::testbed {
namespace {

void add_series(flows::Series& sum, flows::Series more) {
  sum.coarsen_to(more.interval);
  more.coarsen_to(sum.interval);
  sum.bins.resize(std::max(sum.bins.size(), more.bins.size()));
  for (std::size_t bin = 0; bin < more.bins.size(); ++bin) sum.bins[bin] += more.bins[bin];
}

/// Each lcore of a port sees every pause, which must count once.
void add_lcore_counts(provider::Counts& sum, provider::Counts more) {
  for (const char* name : {"rx_pause_frames", "rx_pause_ns"})
    if (const auto seen = more.extract(name)) sum[name] = std::max(sum[name], seen.mapped());
  provider::add_counts(sum, more);
}

}  // namespace

std::string HostAddress::to_string() const { return fmt::format("{} {}\n", address.to_string(), lcores); }

std::vector<HostAddress> parse_host_addresses(const std::string& text, std::size_t hosts) {
  std::vector<HostAddress> addresses;
  std::istringstream stream(text);
  std::string address;
  for (std::uint32_t lcores = 0; stream >> address >> lcores && lcores - 1 < QpOwners::max_lcores;)
    addresses.push_back({IpAddress::parse(address), lcores});
  if (addresses.size() != hosts) throw std::runtime_error("the list of hosts cannot be read; run one version of uroce");
  return addresses;
}

LcorePlan::LcorePlan(flows::Plan whole, std::span<const HostAddress> addresses) : plan_(std::move(whole)) {
  plan_.has_one_clock = false;
  for (std::uint32_t host = 0; host < addresses.size(); ++host) {
    plan_.hosts[host].address = addresses[host].address;
    second_lcores_.push_back(plan_.hosts.size());
    for (std::uint32_t lcore = 1; lcore < addresses[host].lcores; ++lcore) {
      plan_.hosts.push_back(plan_.hosts[host]);
      plan_.hosts.back().port_offset = lcore;
    }
  }

  std::vector<std::uint32_t> dealt(addresses.size());
  for (flows::Flow& flow : plan_.flows)
    if (plan_.groups[flow.group].kind != flows::Group::Kind::collective)
      for (std::uint32_t* end : {&flow.source, &flow.destination})
        *end = host_for(*end, dealt[*end]++ % addresses[*end].lcores);

  // Each lcore has a queue of its own to leave unread, but one pause serves the whole link.
  for (const flows::Disturbance& disturbance : std::vector(plan_.disturbances))
    if (disturbance.kind == flows::Disturbance::Kind::stall)
      for (std::uint32_t lcore = 1; lcore < addresses[disturbance.host].lcores; ++lcore)
        plan_.disturbances.emplace_back(disturbance).host = host_for(disturbance.host, lcore);
}

void add_lcore(flows::HostResult& host, flows::HostResult lcore) {
  host.elapsed = std::max(host.elapsed, lcore.elapsed);
  host.finished = host.finished && lcore.finished;
  host.busy = std::max(host.busy, lcore.busy);
  std::ranges::move(lcore.flows, std::back_inserter(host.flows));
  std::ranges::move(lcore.faults, std::back_inserter(host.faults));
  std::ranges::move(lcore.probes, std::back_inserter(host.probes));
  add_lcore_counts(host.counts, std::move(lcore.counts));
  add_lcore_counts(host.measured_counts, std::move(lcore.measured_counts));
  add_series(host.pause_frames, std::move(lcore.pause_frames));
  add_series(host.cnps, std::move(lcore.cnps));
}

}  // namespace uroce::testbed
