#include "address_keeper.hpp"

namespace uroce::broker {

bool AddressKeeper::refresh() {
  const std::optional<attach::AddressList> host = watch_.take_news();
  if (!host) return false;
  attach::AddressList current;
  for (const bool v4 : {true, false})
    for (const Subnet& subnet : first_subnets_)
      if (subnet.address.is_v4() == v4 && (!port_.has_host_addresses || host->holds(subnet.address)))
        current.add(subnet.address, true);
  // A link-local address would need a scope, which a frame does not carry.
  for (const IpAddress& address : host->all())
    current.add(address, port_.has_host_addresses && !address.is_loopback() && !address.is_link_local());

  const attach::AddressList earlier = table_;
  table_.follow(current);
  if (port_.has_host_addresses) port_.subnets = table_.wired_subnets();
  return table_ != earlier;
}

}  // namespace uroce::broker
