#pragma once

#include <string>
#include <vector>

#include <uroce/attach/protocol.hpp>

namespace uroce::attach {

/// 127.0.0.1 or ::1.
IpAddress loopback_address(bool v4);
/// 127.0.0.1 stands for all of 127.0.0.0/8, so that one GID serves them.
inline IpAddress canonical(const IpAddress& address) {
  return address.is_loopback() ? loopback_address(address.is_v4()) : address;
}

/// The kernel's addresses in this network namespace, in the order of a GID table: IPv4 first, and within a family
/// loopback last. Both loopback addresses are always there.
AddressList host_address_list();
/// The interface that has the address, or else "lo".
std::string interface_with(const IpAddress& address);
/// A number that tells this network namespace from others, or 0 if /proc does not say.
std::uint64_t network_namespace();

/// Hears of changes to this network namespace's addresses, through a netlink socket.
class AddressWatch {
 public:
  AddressWatch();

  /// Readable when there is news. -1 where netlink is forbidden.
  int descriptor() const { return socket_.get(); }
  /// `host_address_list()` on the first call, and whenever that may have changed. It neither blocks nor throws.
  std::optional<AddressList> take_news();

 private:
  FileDescriptor socket_;
  bool has_news_ = true;
};

}  // namespace uroce::attach
