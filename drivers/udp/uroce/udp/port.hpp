#pragma once

#include <memory>
#include <string>
#include <vector>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/control/router.hpp>

// What a port on a UDP socket takes from the kernel: its addresses, its MTU and its routes.
namespace uroce::udp {

struct Settings {
  /// With none, the port is on all interfaces.
  std::string interface{};
  /// Some of the host's. With none, the port has all of those that are neither loopback nor link-local.
  std::vector<Subnet> addresses{};
  /// Where peers may be. With none, the subnets that the interfaces are directly on.
  std::vector<Subnet> allow{};
};

/// A socket shows no Ethernet header, so this stands for every peer's address.
inline constexpr MacAddress peer_mac{{0x06, 0, 0, 0, 0, 0}};

/// Throws std::invalid_argument for an interface or address that the host lacks.
control::Interface describe_port(const Settings& settings);
/// See `open_socket`.
FileDescriptor open_port(const Settings& settings);
std::unique_ptr<control::Router> make_router(const Settings& settings, const control::Interface& port);
/// The index of the interface that has the address, or 0.
int interface_index_of(const IpAddress& address);

/// Says whether frames may come from an address, or go to it.
class AllowList {
 public:
  explicit AllowList(const Settings& settings);

  bool allows(const IpAddress& address, Time now);

 private:
  void read_hosts_subnets();

  std::string interface_;
  std::vector<Subnet> subnets_;
  /// The host's own subnets are read again at most once a second, when a peer is on none of them.
  Time next_look_;
};

}  // namespace uroce::udp
