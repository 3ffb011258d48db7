#include "port_pairs.hpp"

#include <algorithm>

namespace uroce::flows {

std::vector<PortPair> pair_ports(std::span<const std::vector<Subnet>> own, std::span<const IpAddress> peers) {
  const bool has_more = own.size() >= peers.size();
  const auto pair_of = [&](std::size_t among_more, std::size_t among_fewer) {
    PortPair pair{has_more ? among_more : among_fewer % own.size(), has_more ? among_fewer % peers.size() : among_more};
    pair.shares_subnet =
        std::ranges::any_of(own[pair.own], [&](const Subnet& subnet) { return subnet.contains(peers[pair.peer]); });
    return pair;
  };
  std::vector<PortPair> pairs;
  for (std::size_t index = 0; index < std::max(own.size(), peers.size()); ++index) {
    // After a full round without a shared subnet, this is back at the one in order.
    std::size_t other = index;
    while (!pair_of(index, other).shares_subnet && other < index + std::min(own.size(), peers.size())) ++other;
    pairs.push_back(pair_of(index, other));
  }
  return pairs;
}

}  // namespace uroce::flows
