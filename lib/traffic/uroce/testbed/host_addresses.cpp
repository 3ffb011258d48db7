#include "host_addresses.hpp"

#include <fmt/format.h>

#include <sstream>

#include <uroce/flows/port_pairs.hpp>
#include <uroce/link/qp_owners.hpp>
#include <uroce/scenario/scenario.hpp>

namespace uroce::testbed {
namespace {

void add_series(flows::Series& sum, flows::Series more) {
  sum.coarsen_to(more.interval);
  more.coarsen_to(sum.interval);
  sum.bins.resize(std::max(sum.bins.size(), more.bins.size()));
  for (std::size_t bin = 0; bin < more.bins.size(); ++bin) sum.bins[bin] += more.bins[bin];
}

/// Each lcore of a port sees every pause, which must count once.
void add_lcore_counts(provider::Counts& sum, provider::Counts more, bool is_first_on_port) {
  if (!is_first_on_port)
    for (const char* name : {"rx_pause_frames", "rx_pause_ns"}) more.erase(name);
  provider::add_counts(sum, more);
}

/// Where some ports of two hosts share a subnet, the others are taken to have no route.
std::vector<flows::PortPair> usable_pairs(const HostAddress& source, const HostAddress& destination) {
  std::vector<std::vector<Subnet>> own;
  own.reserve(source.ports.size());
  for (const HostAddress::Port& port : source.ports) own.push_back({port.subnet});
  std::vector<IpAddress> peers;
  peers.reserve(destination.ports.size());
  for (const HostAddress::Port& port : destination.ports) peers.push_back(port.subnet.address);
  std::vector<flows::PortPair> pairs = flows::pair_ports(own, peers);
  if (std::ranges::any_of(pairs, &flows::PortPair::shares_subnet))
    std::erase_if(pairs, [](const flows::PortPair& pair) { return !pair.shares_subnet; });
  return pairs;
}

}  // namespace

std::string HostAddress::to_string() const {
  std::string row;
  for (const Port& port : ports) row += fmt::format("{} {} ", port.subnet.to_string(), port.lcores);
  return row + '\n';
}

std::uint32_t HostAddress::lcores() const { return first_lcore_on(ports.size()); }

std::uint32_t HostAddress::first_lcore_on(std::size_t port) const {
  std::uint32_t before = 0;
  for (const Port& earlier : std::span(ports).first(port)) before += earlier.lcores;
  return before;
}

std::vector<HostAddress> parse_host_addresses(const std::string& text, std::size_t hosts) {
  std::vector<HostAddress> addresses;
  std::istringstream rows(text);
  for (std::string row; std::getline(rows, row);) {
    std::istringstream words(row);
    HostAddress host;
    std::string subnet;
    for (std::uint32_t lcores = 0; words >> subnet >> lcores && lcores - 1 < QpOwners::max_lcores;)
      host.ports.push_back({Subnet::parse(subnet), lcores});
    if (!words.eof() || host.ports.empty() || host.ports.size() > scenario::HostDevice::max_ports) break;
    addresses.push_back(std::move(host));
  }
  if (addresses.size() != hosts) throw std::runtime_error("the list of hosts cannot be read; run one version of uroce");
  return addresses;
}

LcorePlan::LcorePlan(flows::Plan whole, std::span<const HostAddress> addresses) : plan_(std::move(whole)) {
  plan_.has_one_clock = false;
  for (std::uint32_t host = 0; host < addresses.size(); ++host) {
    second_lcores_.push_back(plan_.hosts.size());
    plan_.hosts.resize(plan_.hosts.size() + addresses[host].lcores() - 1, flows::PlannedHost(plan_.hosts[host]));
    for (std::uint32_t lcore = 0; const HostAddress::Port& port : addresses[host].ports)
      for (std::uint16_t offset = 0; offset < static_cast<std::uint16_t>(port.lcores); ++offset) {
        flows::PlannedHost& planned = plan_.hosts[host_for(host, lcore++)];
        planned.address = port.subnet.address;
        planned.port_offset = offset;
      }
  }
  deal_flows(addresses);

  // Each lcore has a queue of its own to leave unread, but one pause serves a whole link.
  for (const flows::Disturbance& disturbance : std::vector(plan_.disturbances))
    for (std::uint32_t lcore = 1; lcore < addresses[disturbance.host].lcores(); ++lcore)
      if (const std::uint32_t host = host_for(disturbance.host, lcore);
          disturbance.kind == flows::Disturbance::Kind::stall || plan_.hosts[host].port_offset == 0)
        plan_.disturbances.emplace_back(disturbance).host = host;
}

void LcorePlan::deal_flows(std::span<const HostAddress> addresses) {
  std::vector<std::array<std::uint32_t, scenario::HostDevice::max_ports>> dealt(addresses.size());
  const auto deal = [&](std::uint32_t host, std::size_t port) {
    const HostAddress& address = addresses[host];
    return host_for(host, address.first_lcore_on(port) + dealt[host].at(port)++ % address.ports[port].lcores);
  };
  for (flows::Flow& flow : plan_.flows) {
    const flows::Group& group = plan_.groups[flow.group];
    if (group.kind == flows::Group::Kind::collective) continue;
    const std::optional<IpAddress> outside = group.target ? group.target->address : std::nullopt;
    const HostAddress& peer = outside ? HostAddress{{{Subnet{*outside}}}} : addresses[flow.destination];
    const flows::PortPair pair =
        std::ranges::min(usable_pairs(addresses[flow.source], peer), {}, [&](const flows::PortPair& each) {
          return dealt[flow.source].at(each.own) + dealt[flow.destination].at(each.peer);
        });
    flow.source = deal(flow.source, pair.own);
    flow.destination = outside ? flow.source : deal(flow.destination, pair.peer);
  }
}

void add_lcore(flows::HostResult& host, flows::HostResult lcore, bool is_first_on_port) {
  host.elapsed = std::max(host.elapsed, lcore.elapsed);
  host.finished = host.finished && lcore.finished;
  host.busy = std::max(host.busy, lcore.busy);
  std::ranges::move(lcore.flows, std::back_inserter(host.flows));
  std::ranges::move(lcore.faults, std::back_inserter(host.faults));
  std::ranges::move(lcore.probes, std::back_inserter(host.probes));
  add_lcore_counts(host.counts, std::move(lcore.counts), is_first_on_port);
  add_lcore_counts(host.measured_counts, std::move(lcore.measured_counts), is_first_on_port);
  add_series(host.pause_frames, std::move(lcore.pause_frames));
  add_series(host.cnps, std::move(lcore.cnps));
}

}  // namespace uroce::testbed
