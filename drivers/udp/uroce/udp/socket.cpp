#include "socket.hpp"

#include <linux/filter.h>
#include <netinet/udp.h>

#include <uroce/base/entropy.hpp>

#include "host_addresses.hpp"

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

bool is_v6(const FileDescriptor& socket) {
  int family = 0;
  socklen_t size = sizeof family;
  getsockopt(socket.get(), SOL_SOCKET, SO_DOMAIN, &family, &size);
  return family == AF_INET6;
}

FileDescriptor new_link_socket(bool only_v4, const std::string& interface) {
  // An IPv6 socket carries both families, but the kernel may have none.
  FileDescriptor socket = only_v4 ? FileDescriptor() : new_socket(AF_INET6, interface);
  if (!socket) socket = new_socket(AF_INET, interface);
  if (!socket) throw_errno("cannot open a UDP socket");

  // With DF set, Linux gives a datagram of an unconnected socket the ID 0, which the ICRC can then cover.
  set_option(socket, IPPROTO_IP, IP_MTU_DISCOVER, IP_PMTUDISC_DO);
  for (const int option : {IP_PKTINFO, IP_RECVTOS, IP_RECVTTL, IP_RECVERR}) set_option(socket, IPPROTO_IP, option, 1);
  for (const int option : {IP_MULTICAST_LOOP, IP_MULTICAST_ALL}) set_option(socket, IPPROTO_IP, option, 0);
  if (is_v6(socket)) {
    set_option(socket, IPPROTO_IPV6, IPV6_MTU_DISCOVER, IPV6_PMTUDISC_DO);
    for (const int option : {IPV6_RECVPKTINFO, IPV6_RECVTCLASS, IPV6_RECVHOPLIMIT, IPV6_RECVERR})
      set_option(socket, IPPROTO_IPV6, option, 1);
    for (const int option : {IPV6_V6ONLY, IPV6_MULTICAST_LOOP, IPV6_MULTICAST_ALL})
      set_option(socket, IPPROTO_IPV6, option, 0);
    set_option(socket, IPPROTO_UDP, UDP_NO_CHECK6_RX, 1);  // other RoCE devices send no UDP checksum
  }
  set_option(socket, IPPROTO_UDP, UDP_GRO, 1);
  for (const int option : {SO_RCVBUF, SO_SNDBUF}) set_option(socket, SOL_SOCKET, option, wanted_receive_buffer);
  return socket;
}

/// With no address, to all.
bool bind_to(const FileDescriptor& socket, const std::optional<IpAddress>& address, std::uint16_t port) {
  const SocketAddress own(address.value_or(IpAddress::parse(is_v6(socket) ? "::" : "0.0.0.0")), port);
  return bind(socket.get(), &own.any, sizeof own) == 0;
}

}  // namespace

SocketAddress::SocketAddress(const IpAddress& address, std::uint16_t port) {
  v6.sin6_family = address.is_v4() ? AF_INET : AF_INET6;
  v6.sin6_port = htons(port);
  std::memcpy(address.is_v4() ? static_cast<void*>(&v4.sin_addr) : &v6.sin6_addr, address.on_wire().data(),
              address.on_wire().size());
}

IpAddress SocketAddress::address() const { return address_in(&any).value_or(IpAddress{}); }

FileDescriptor open_socket(const std::optional<IpAddress>& address, const std::string& interface) {
  FileDescriptor socket = new_link_socket(address && address->is_v4(), interface);
  if (bind_to(socket, address, wire::roce_udp_port)) return socket;
  throw_errno(errno == EADDRINUSE ? "cannot take UDP port 4791; `ss -ulpn` shows what has it: Soft-RoCE, a uroced, or "
                                    "`uroce run` with another --link or --allow"
                                  : "cannot take UDP port 4791");
}

FileDescriptor open_socket_beside(const FileDescriptor& first, const std::string& interface) {
  FileDescriptor socket = new_link_socket(false, interface);
  // The first was bound without this, which proved that no other program has the port.
  for (const FileDescriptor* each : {&first, &std::as_const(socket)}) set_option(*each, SOL_SOCKET, SO_REUSEPORT, 1);
  // It sends next to nothing, and would get the errors that answer the first socket's datagrams.
  set_option(socket, IPPROTO_IP, IP_RECVERR, 0);
  if (is_v6(socket)) set_option(socket, IPPROTO_IPV6, IPV6_RECVERR, 0);
  if (!bind_to(socket, std::nullopt, wire::roce_udp_port)) throw_errno("cannot share UDP port 4791");
  return socket;
}

SourceSocket open_source_socket(const std::string& interface) {
  FileDescriptor socket = new_link_socket(false, interface);
  sock_filter take_nothing = BPF_STMT(BPF_RET | BPF_K, 0);
  const sock_fprog filter{1, &take_nothing};
  setsockopt(socket.get(), SOL_SOCKET, SO_ATTACH_FILTER, &filter, sizeof filter);
  const std::uint32_t start = system_entropy()();
  for (std::uint32_t tried = 0; tried < source_port_count; ++tried) {
    const std::uint16_t port = first_source_port + (start + tried) % source_port_count;
    if (bind_to(socket, std::nullopt, port)) return {std::move(socket), port};
  }
  throw_errno("cannot find a UDP port to send from");
}

std::size_t receive_buffer_of(const FileDescriptor& socket) {
  int doubled = 0;  // Linux adds as much again for its own records
  socklen_t size = sizeof doubled;
  getsockopt(socket.get(), SOL_SOCKET, SO_RCVBUF, &doubled, &size);
  return doubled / 2;
}

std::size_t largest_receive_buffer() { return receive_buffer_of(new_link_socket(true, "")); }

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
