#include "path_set.hpp"

#include <fmt/format.h>

#include <uroce/base/joined.hpp>
#include <uroce/base/text.hpp>
#include <uroce/flows/port_pairs.hpp>

namespace uroce::ports {

std::string PathReport::name() const { return fmt::format("{} to {}", printable(port), peer.to_string()); }

PathSet::PathSet(std::span<const LocalPort> ports, std::span<const IpAddress> peers, OnNote on_note)
    : on_note_(std::move(on_note)) {
  std::vector<std::vector<Subnet>> subnets;
  for (const LocalPort& port : ports) subnets.push_back(port.subnets);
  std::vector<std::vector<std::size_t>> paths_from(ports.size());
  for (const flows::PortPair& pair : flows::pair_ports(subnets, peers)) {
    paths_from[pair.own].push_back(left_++);
    paths_.emplace_back().report = {ports[pair.own].name, peers[pair.peer]};
  }
  for (std::size_t port = 0, first_lcore = 0; port < ports.size(); first_lcore += ports[port++].lcores) {
    const std::vector<std::size_t>& paths = paths_from[port];
    if (paths.empty())
      throw std::invalid_argument(
          fmt::format("each address of the peer is on the subnet of another port than {}; "
                      "give one that this port reaches, or leave the port out",
                      printable(ports[port].name)));
    for (std::size_t index = 0; index < std::max(ports[port].lcores, paths.size()); ++index)
      shares_.push_back({first_lcore + index % ports[port].lcores, paths[index % paths.size()]});
  }
}

void PathSet::add_bytes(std::size_t path, std::uint64_t bytes) {
  const std::scoped_lock lock(mutex_);
  paths_[path].report.bytes += bytes;
}

void PathSet::lose(std::size_t path, const std::string& cause) {
  const std::scoped_lock lock(mutex_);
  if (is_lost(path)) return;
  paths_[path].report.error = cause;
  if (left_ > 1) {
    --left_;
    paths_[path].is_lost = true;
    on_note_(fmt::format("going on without {}: {}", paths_[path].report.name(), cause));
    return;
  }
  if (std::ranges::all_of(paths_, [&](const Path& each) { return each.report.error == cause; }))
    throw std::runtime_error(cause);
  std::vector<std::string> causes;
  causes.reserve(paths_.size());
  for (const Path& each : paths_) causes.push_back(each.report.name() + ": " + each.report.error);
  throw std::runtime_error(fmt::format("every path has failed. {}", joined(causes, ". ")));
}

std::vector<PathReport> PathSet::reports() const {
  const std::scoped_lock lock(mutex_);
  std::vector<PathReport> reports;
  reports.reserve(paths_.size());
  for (const Path& path : paths_) reports.push_back(path.report);
  return reports;
}

}  // namespace uroce::ports
