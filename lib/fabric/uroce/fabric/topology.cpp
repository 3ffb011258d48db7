#include "topology.hpp"

#include <fmt/format.h>

#include <cmath>

#include <uroce/settings/parsers.hpp>

namespace uroce::fabric {
namespace {

std::size_t position_of(std::string_view name, const std::vector<std::string_view>& names, std::string_view kind) {
  const auto found = std::ranges::find(names, name);
  if (found == names.end())
    throw std::invalid_argument(
        fmt::format("there is no {} \"{}\"{}", kind, printable(name), settings::suggest(name, names)));
  return found - names.begin();
}

}  // namespace

double Cable::mean_rate(Time from, Time to) const {
  if (!degraded_bits_per_second || to <= from) return bits_per_second;
  Duration degraded{};
  for (const Change& change : changes) {
    const Duration rest = to - std::clamp(change.at, from, to);
    if (change.kind == Change::Kind::degrade) degraded += rest;
    if (change.kind == Change::Kind::recover) degraded -= rest;
  }
  return std::lerp(bits_per_second, *degraded_bits_per_second, to_seconds(degraded) / to_seconds(to - from));
}

PortId Topology::port_of_host(NodeId host) const {
  for (PortId port = 0; port < port_count(); ++port)
    if (node_at(port) == host) return port;
  return no_port;
}

NodeId Topology::find_node(std::string_view name) const {
  return position_of(name, {names.begin(), names.end()}, "host or switch");
}

NodeId Topology::find_host(std::string_view name) const {
  return position_of(name, {names.begin(), names.begin() + host_count}, "host");
}

std::size_t Topology::find_cable(std::string_view name) const {
  const std::vector<std::string_view> ends = split(name, '-');
  std::vector<std::string_view> known(cables.size());
  std::ranges::transform(cables, known.begin(), &Cable::name);
  if (ends.size() == 2 && std::ranges::find(known, name) == known.end())
    for (PortId port = 0; port < port_count(); ++port)
      if (names[node_at(port)] == ends[0] && names[node_at(far_end(port))] == ends[1]) return port / 2;
  return position_of(name, known, "link");
}

}  // namespace uroce::fabric
