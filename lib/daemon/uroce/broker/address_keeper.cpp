#include "address_keeper.hpp"

namespace uroce::broker {
namespace {

/// As one of all the host's addresses. A link-local address would need a scope, which a frame does not carry.
bool carries_unnamed(const control::Interface& port, const IpAddress& address) {
  return port.has_host_addresses && !address.is_loopback() && !address.is_link_local();
}

}  // namespace

bool AddressKeeper::refresh() {
  const std::optional<attach::AddressList> host = watch_.take_news();
  if (!host) return false;
  const auto is_named_elsewhere = [this](const IpAddress& address) {
    return !address.is_loopback() && std::ranges::any_of(other_ports_, [&](auto& other) {
      return !other.has_host_addresses && other.holds(address);
    });
  };
  attach::AddressList current;
  for (const bool v4 : {true, false})
    for (const Subnet& subnet : first_subnets_)
      if (subnet.address.is_v4() == v4 &&
          (!port_.has_host_addresses || (host->holds(subnet.address) && !is_named_elsewhere(subnet.address))))
        current.add(subnet.address, true);
  for (const IpAddress& address : host->all()) {
    if (is_named_elsewhere(address)) continue;
    if (carries_unnamed(port_, address))
      current.add(address, true);
    else if (is_first_ &&
             std::ranges::none_of(other_ports_, [&](auto& other) { return carries_unnamed(other, address); }))
      current.add(address);
  }

  const attach::AddressList earlier = table_;
  table_.follow(current);
  if (port_.has_host_addresses) port_.subnets = table_.wired_subnets();
  return table_ != earlier;
}

}  // namespace uroce::broker
