#include "socket.hpp"

#include <fmt/format.h>
#include <netinet/udp.h>

#include <uroce/wire/ip.hpp>

namespace uroce::udp {
namespace {

FileDescriptor new_socket(int family, const std::string& interface = "") {
  FileDescriptor made(socket(family, SOCK_DGRAM | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (made && !interface.empty() &&
      setsockopt(made.get(), SOL_SOCKET, SO_BINDTODEVICE, interface.data(), interface.size()) != 0)
    throw_errno("cannot tie a UDP socket to " + interface + " (with no privilege, that takes Linux 5.7)");
  return made;
}

void set_option(const FileDescriptor& socket, int level, int option, int value) {
  if (setsockopt(socket.get(), level, option, &value, sizeof value) != 0)
    throw_errno("cannot set up a UDP socket (the udp link takes Linux 5.0)");
}

}  // namespace

SocketAddress::SocketAddress(const IpAddress& address, std::uint16_t port) {
  v6.sin6_family = address.is_v4() ? AF_INET : AF_INET6;
  v6.sin6_port = htons(port);
  std::memcpy(address.is_v4() ? static_cast<void*>(&v4.sin_addr) : &v6.sin6_addr, address.on_wire().data(),
              address.on_wire().size());
}

IpAddress SocketAddress::address() const {
  return any.sa_family == AF_INET ? IpAddress::load_v4(reinterpret_cast<const std::uint8_t*>(&v4.sin_addr))
                                  : IpAddress::load_v6(v6.sin6_addr.s6_addr);
}

FileDescriptor open_socket(const std::optional<IpAddress>& address, const std::string& interface) {
  // An IPv6 socket carries both families, but the kernel may have none.
  FileDescriptor socket = address && address->is_v4() ? FileDescriptor() : new_socket(AF_INET6, interface);
  const bool has_v6 = static_cast<bool>(socket);
  if (!has_v6) socket = new_socket(AF_INET, interface);
  if (!socket) throw_errno("cannot open a UDP socket");

  // With DF set, Linux gives a datagram of an unconnected socket the ID 0, which the ICRC can then cover.
  set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
  for (const int option : {IP_PKTINFO, IP_RECVTOS, IP_RECVTTL, IP_RECVERR}) set_option(socket, IPPROTO_IP, option, 1);
  for (const int option : {IP_MULTICAST_LOOP, IP_MULTICAST_ALL}) set_option(socket, IPPROTO_IP, option, 0);
  if (has_v6) {
    set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
    for (const int option : {IPV6_RECVPKTINFO, IPV6_RECVTCLASS, IPV6_RECVHOPLIMIT, IPV6_RECVERR})
      set_option(socket, IPPROTO_IPV6, option, 1);
    for (const int option : {IPV6_V6ONLY, IPV6_MULTICAST_LOOP, IPV6_MULTICAST_ALL})
      set_option(socket, IPPROTO_IPV6, option, 0);
    set_option(socket, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);  // other RoCE devices send no UDP checksum
  }
  set_option(socket, IPPROTO_UDP, UDP_GRO, 1);
  for (const int option : {SO_RCVBUF, SO_SNDBUF}) set_option(socket, SOL_SOCKET, option, wanted_receive_buffer);

  const SocketAddress own(address.value_or(IpAddress::parse(has_v6 ? "::" : "0.0.0.0")), wire::roce_udp_port);
  if (bind(socket.get(), &own.any, sizeof own) == 0) return socket;
  throw_errno(errno == EADDRINUSE ? "cannot take UDP port 4791; `ss -ulpn` shows what has it: Soft-RoCE, a uroced, or "
                                    "`uroce run` with another --link or --allow"
                                  : "cannot take UDP port 4791");
}

std::size_t largest_receive_buffer() {
  const FileDescriptor probe = new_socket(AF_INET);
  set_option(probe, SOL_SOCKET, SO_RCVBUF, wanted_receive_buffer);
  int doubled = 0;  // Linux adds as much again for its own records
  socklen_t size = sizeof doubled;
  getsockopt(probe.get(), SOL_SOCKET, SO_RCVBUF, &doubled, &size);
  return doubled / 2;
}

std::optional<IpAddress> source_for(const IpAddress& destination, const std::string& interface) {
  SocketAddress address(destination, wire::roce_udp_port);
  socklen_t size = sizeof address;
  // Connecting a UDP socket sends nothing.
  const FileDescriptor probe = new_socket(address.any.sa_family, interface);
  if (connect(probe.get(), &address.any, size) != 0 || getsockname(probe.get(), &address.any, &size) != 0)
    return std::nullopt;
  return address.address();
}

}  // namespace uroce::udp
