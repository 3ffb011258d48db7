#pragma once

#include <optional>
#include <vector>

#include <uroce/wire/address.hpp>

namespace uroce::attach {

/// A GID table: an address keeps its slot for as long as it is there. It is plain data, and any bytes are valid.
class AddressList {
 public:
  static constexpr std::size_t capacity = 63;

  /// Takes the lowest free slot. Ignores an address that is there, or for which there is no room. Only a wired address
  /// reaches other hosts.
  void add(const IpAddress& address, bool is_wired = false);
  /// Takes on the addresses of `current`, and leaves those that it had already in their slots.
  void follow(const AddressList& current);

  /// Nothing for an empty slot.
  std::optional<IpAddress> at(std::size_t slot) const;
  std::optional<std::uint8_t> slot_of(const IpAddress& address) const;
  bool holds(const IpAddress& address) const { return slot_of(address).has_value(); }
  /// In the order of their slots.
  std::vector<IpAddress> all() const;

  bool is_wired(const IpAddress& address) const;
  bool has_wired() const { return wired_ != 0; }
  std::vector<Subnet> wired_subnets() const;
  /// The address to send from: the destination itself if it is here, or else the best of its family.
  IpAddress source_for(const IpAddress& destination) const;

  bool operator==(const AddressList&) const = default;

 private:
  /// Zero where a slot is empty.
  std::array<IpAddress, capacity> slots_{};
  /// A bit for each slot.
  std::uint64_t wired_ = 0;
};

}  // namespace uroce::attach
