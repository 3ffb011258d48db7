#pragma once

#include <uroce/attach/host_addresses.hpp>

namespace uroce::broker {

/// The daemon's one record of this host's addresses, which follows the kernel's. It is the programs' GID table.
/// An address is in the table of only one port: the one that carries it, or else the first.
class AddressKeeper : Pinned {
 public:
  /// If the port has the host's addresses, its subnets are kept up to date too.
  explicit AddressKeeper(control::Interface& port, bool is_first = true,
                         std::span<const control::Interface> other_ports = {})
      : port_(port), is_first_(is_first), other_ports_(other_ports), first_subnets_(port.subnets) {
    refresh();
  }

  /// Readable when `refresh` has something to do.
  int descriptor() const { return watch_.descriptor(); }
  /// True if the table has changed.
  bool refresh();
  const attach::AddressList& table() const { return table_; }

 private:
  control::Interface& port_;
  bool is_first_;
  std::span<const control::Interface> other_ports_;
  /// They get the first slots.
  std::vector<Subnet> first_subnets_;
  attach::AddressWatch watch_;
  attach::AddressList table_;
};

}  // namespace uroce::broker
