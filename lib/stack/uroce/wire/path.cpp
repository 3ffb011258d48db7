#include "path.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <bit>
#include <stdexcept>

namespace uroce {

void Path::validate() const {
  const auto refuse = [&](std::string_view cause) {
    throw std::invalid_argument(
        fmt::format("no path from {} to {}: {}", source.to_string(), destination.to_string(), cause));
  };
  if (source.is_zero() || destination.is_zero()) refuse("an address is zero; give each end's own IP address");
  if (version == RoceVersion::v2 && source.is_v4() != destination.is_v4())
    refuse("one is IPv4 and the other IPv6; use one family at both ends");
  if (vlan.id > 4094 || vlan.priority > 7) refuse("the VLAN must be at most 4094 and its priority at most 7");
  if (flow_label > 0xFFFFF) refuse("the flow label must fit in 20 bits");
}

namespace wire {

bool is_path_mtu(std::uint32_t bytes) {
  return std::has_single_bit(bytes) && bytes >= min_path_mtu && bytes <= max_path_mtu;
}

std::uint32_t largest_path_mtu(std::uint32_t ethernet_mtu) {
  if (ethernet_mtu < min_path_mtu + path_mtu_overhead) return 0;
  return std::min(max_path_mtu, std::bit_floor(ethernet_mtu - path_mtu_overhead));
}

void check_path_mtu(std::uint32_t bytes, std::uint32_t ethernet_mtu) {
  if (!is_path_mtu(bytes))
    throw std::invalid_argument(fmt::format("{} is not a path MTU; use 256, 512, 1024, 2048 or 4096", bytes));
  if (bytes > largest_path_mtu(ethernet_mtu))
    throw std::invalid_argument(fmt::format(
        "a path MTU of {} needs a link MTU of {}, but the link's is {}; raise that, or use a path MTU of {}", bytes,
        bytes + path_mtu_overhead, ethernet_mtu, largest_path_mtu(ethernet_mtu)));
}

std::uint32_t flow_label_for(std::uint32_t local_qp, std::uint32_t remote_qp) {
  std::uint64_t value = std::uint64_t{local_qp} * remote_qp;
  value ^= value >> 20;
  value ^= value >> 40;
  return value & 0xFFFFF;
}

}  // namespace wire
}  // namespace uroce
