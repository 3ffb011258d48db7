#include "address_list.hpp"

#include <algorithm>

namespace uroce::attach {

void AddressList::add(const IpAddress& address, bool is_wired) {
  const std::size_t slot = std::ranges::find(slots_, IpAddress{}) - slots_.begin();
  if (slot == capacity || address.is_zero() || address.is_multicast() || holds(address)) return;
  slots_[slot] = address;
  if (is_wired) wired_ |= std::uint64_t{1} << slot;
}

void AddressList::follow(const AddressList& current) {
  wired_ = 0;
  for (std::size_t slot = 0; slot < capacity; ++slot) {
    if (!current.holds(slots_[slot])) slots_[slot] = {};
    if (current.is_wired(slots_[slot])) wired_ |= std::uint64_t{1} << slot;
  }
  for (const IpAddress& address : current.all()) add(address, current.is_wired(address));
}

std::optional<IpAddress> AddressList::at(std::size_t slot) const {
  return slot < capacity && slots_[slot] != IpAddress{} ? std::optional(slots_[slot]) : std::nullopt;
}

std::optional<std::uint8_t> AddressList::slot_of(const IpAddress& address) const {
  const std::size_t slot = std::ranges::find(slots_, address) - slots_.begin();
  if (slot == capacity || address == IpAddress{}) return std::nullopt;
  return slot;
}

std::vector<IpAddress> AddressList::all() const {
  std::vector<IpAddress> addresses(slots_.begin(), slots_.end());
  std::erase(addresses, IpAddress{});
  return addresses;
}

bool AddressList::is_wired(const IpAddress& address) const {
  const std::optional<std::uint8_t> slot = slot_of(address);
  return slot && (wired_ >> *slot & 1) != 0;
}

std::vector<Subnet> AddressList::wired_subnets() const {
  std::vector<Subnet> subnets;
  for (const IpAddress& address : all())
    if (is_wired(address)) subnets.push_back({address, 0});
  return subnets;
}

IpAddress AddressList::source_for(const IpAddress& destination) const {
  if (holds(destination)) return destination;
  std::vector<IpAddress> alike = all();
  std::erase_if(alike, [&](const IpAddress& address) { return address.is_v4() != destination.is_v4(); });
  if (alike.empty()) return destination;
  return std::ranges::min(alike, {}, [&](const IpAddress& address) {
    return std::array{address.is_loopback() != destination.is_loopback(), !is_wired(address), address.is_link_local()};
  });
}

}  // namespace uroce::attach
