#include "host_addresses.hpp"

#include <linux/rtnetlink.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include <uroce/udp/host_addresses.hpp>

namespace uroce::attach {

IpAddress loopback_address(bool v4) { return IpAddress::parse(v4 ? "127.0.0.1" : "::1"); }

AddressList host_address_list() {
  std::vector<IpAddress> addresses;
  for (const udp::HostAddress& own : udp::host_addresses())
    if (own.is_up && !own.subnet.address.is_loopback()) addresses.push_back(own.subnet.address);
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
  for (const udp::HostAddress& own : udp::host_addresses())
    if (own.is_up && own.subnet.address == address) return own.interface;
  return "lo";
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
