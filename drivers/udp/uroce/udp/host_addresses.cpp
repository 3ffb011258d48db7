#include "host_addresses.hpp"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>

#include <algorithm>
#include <bit>
#include <memory>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/text.hpp>

namespace uroce::udp {

std::optional<IpAddress> address_in(const sockaddr* address) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(address);
  if (address != nullptr && address->sa_family == AF_INET)
    return IpAddress::load_v4(bytes + offsetof(sockaddr_in, sin_addr));
  if (address != nullptr && address->sa_family == AF_INET6)
    return IpAddress::load_v6(bytes + offsetof(sockaddr_in6, sin6_addr));
  return std::nullopt;
}

std::vector<HostAddress> host_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw_errno("cannot list this host's addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<HostAddress> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next) {
    const std::optional<IpAddress> address = address_in(entry->ifa_addr);
    if (!address) continue;
    Subnet subnet{*address};
    const IpAddress mask = address_in(entry->ifa_netmask).value_or(IpAddress{});
    for (const std::uint8_t byte : Bytes(mask.bytes).last(address->on_wire().size()))
      subnet.prefix_length += std::popcount(byte);
    const std::string name(split(entry->ifa_name, ':').front());  // "eth0:1" is a label of eth0
    found.push_back({subnet, name, (entry->ifa_flags & IFF_UP) != 0});
  }
  std::ranges::stable_partition(found, [](const HostAddress& own) { return own.subnet.address.is_v4(); });
  return found;
}

}  // namespace uroce::udp
