#pragma once

#include <netinet/in.h>

#include <optional>
#include <string>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/wire/ip.hpp>

namespace uroce::udp {

/// The most frames that one send carries. Linux gives them the IPv4 IDs 0, 1, 2 and so on.
inline constexpr std::uint16_t max_segments = 64;

union SocketAddress {
  SocketAddress() = default;
  SocketAddress(const IpAddress& address, std::uint16_t port);

  IpAddress address() const;
  /// It lies at the same place in both families.
  std::uint16_t port() const { return ntohs(v6.sin6_port); }

  sockaddr any;
  sockaddr_in v4;
  sockaddr_in6 v6{};
};

/// A socket on port 4791: of one address, or else of all. With an `interface`, it uses no other. Throws
/// std::system_error, with EADDRINUSE if another socket has the port.
FileDescriptor open_socket(const std::optional<IpAddress>& address, const std::string& interface);

/// A further socket on the port of `first`, which must come from `open_socket`. See `SocketGroup`.
FileDescriptor open_socket_beside(const FileDescriptor& first, const std::string& interface);

/// A socket that only sends, from a port of its own.
struct SourceSocket {
  FileDescriptor socket{};
  std::uint16_t port = 0;
};
/// Throws std::system_error.
SourceSocket open_source_socket(const std::string& interface);

/// Other RoCE devices send from 0xC000 and above.
inline constexpr std::uint16_t first_source_port = 0xB000;
inline constexpr std::uint16_t source_port_count = 0x1000;
/// Whether a udp link may send from this port.
constexpr bool is_port_of_socket(std::uint16_t port) {
  return port == wire::roce_udp_port || (port >= first_source_port && port < first_source_port + source_port_count);
}

std::size_t receive_buffer_of(const FileDescriptor& socket);
/// How much the kernel lets this process ask for as a socket's receive buffer.
std::size_t largest_receive_buffer();
/// A receive buffer of this size takes a whole default window.
inline constexpr std::size_t wanted_receive_buffer = 4 << 20;

/// The kernel's choice of an address to send to `destination` from. Nothing if it has no route.
std::optional<IpAddress> source_for(const IpAddress& destination, const std::string& interface);

}  // namespace uroce::udp
