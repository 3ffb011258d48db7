#pragma once

#include <uroce/attach/host_addresses.hpp>

namespace uroce::broker {

/// The daemon's one record of this host's addresses, which follows the kernel's. It is the programs' GID table.
class AddressKeeper : Pinned {
 public:
  /// If the port has the host's addresses, its subnets are kept up to date too.
  explicit AddressKeeper(control::Interface& port) : port_(port), first_subnets_(port.subnets) { refresh(); }

  /// Readable when `refresh` has something to do.
  int descriptor() const { return watch_.descriptor(); }
  /// True if the table has changed.
  bool refresh();
  const attach::AddressList& table() const { return table_; }

 private:
  control::Interface& port_;
  /// They get the first slots.
  std::vector<Subnet> first_subnets_;
  attach::AddressWatch watch_;
  attach::AddressList table_;
};

}  // namespace uroce::broker
