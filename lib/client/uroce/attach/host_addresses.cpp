#include "host_addresses.hpp"

#include <ifaddrs.h>
#include <linux/rtnetlink.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/stat.h>

namespace uroce::attach {
namespace {

using NamedAddress = std::pair<IpAddress, std::string>;

std::vector<NamedAddress> named_addresses() {
  ifaddrs* first = nullptr;
  if (getifaddrs(&first) != 0) throw_errno("cannot list this host's addresses");
  const std::unique_ptr<ifaddrs, void (*)(ifaddrs*)> owner(first, freeifaddrs);
  std::vector<NamedAddress> found;
  for (const ifaddrs* entry = first; entry != nullptr; entry = entry->ifa_next)
    if (const auto address = address_in(entry->ifa_addr); address && (entry->ifa_flags & IFF_UP) != 0)
      found.emplace_back(*address, entry->ifa_name);
  return found;
}

}  // namespace

std::optional<IpAddress> address_in(const sockaddr* address) {
  const auto* bytes = reinterpret_cast<const std::uint8_t*>(address);
  if (address != nullptr && address->sa_family == AF_INET)
    return IpAddress::load_v4(bytes + offsetof(sockaddr_in, sin_addr));
  if (address != nullptr && address->sa_family == AF_INET6)
    return IpAddress::load_v6(bytes + offsetof(sockaddr_in6, sin6_addr));
  return std::nullopt;
}

IpAddress loopback_address(bool v4) { return IpAddress::parse(v4 ? "127.0.0.1" : "::1"); }

AddressList host_address_list() {
  std::vector<IpAddress> addresses;
  for (const auto& [address, name] : named_addresses())
    if (!address.is_loopback()) addresses.push_back(address);
  std::ranges::stable_sort(addresses, {}, &IpAddress::is_link_local);
  // The rest of the list is left to a port's own addresses.
  addresses.resize(std::min(addresses.size(), AddressList::capacity - 16));
  addresses.insert(addresses.end(), {loopback_address(true), loopback_address(false)});
  std::ranges::stable_partition(addresses, &IpAddress::is_v4);

  AddressList list;
  for (const IpAddress& address : addresses) list.add(address);
  return list;
}

std::string interface_with(const IpAddress& address) {
  const std::vector<NamedAddress> all = named_addresses();
  const auto found = std::ranges::find(all, address, &NamedAddress::first);
  return found != all.end() ? found->second : "lo";
}

std::uint64_t network_namespace() {
  struct stat status{};
  return stat("/proc/self/ns/net", &status) == 0 ? status.st_ino : 0;
}

AddressWatch::AddressWatch() : socket_(socket(AF_NETLINK, SOCK_RAW | SOCK_CLOEXEC | SOCK_NONBLOCK, NETLINK_ROUTE)) {
  // Links too, because an address counts only while its interface is up.
  const sockaddr_nl groups{AF_NETLINK, 0, 0, RTMGRP_LINK | RTMGRP_IPV4_IFADDR | RTMGRP_IPV6_IFADDR};
  if (bind(socket_.get(), reinterpret_cast<const sockaddr*>(&groups), sizeof groups) != 0) socket_ = {};
}

std::optional<AddressList> AddressWatch::take_news() try {
  // What the messages say does not matter, and so neither does the loss of some.
  for (char first = 0; recv(socket_.get(), &first, 1, 0) >= 0 || errno == ENOBUFS;) has_news_ = true;
  if (!has_news_ && socket_) return std::nullopt;
  const AddressList current = host_address_list();
  has_news_ = false;
  return current;
} catch (const std::system_error&) {
  return std::nullopt;  // the next call tries again
}

}  // namespace uroce::attach
