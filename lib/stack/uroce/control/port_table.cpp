#include "port_table.hpp"

namespace uroce::control {
namespace {

bool exclude_each_other(const PortTable::Binding& one, const PortTable::Binding& other) {
  if (one.handle == other.handle || (one.reuses_address && other.reuses_address)) return false;
  if (one.only_own_family && other.only_own_family && one.address.is_v4() != other.address.is_v4()) return false;
  return one.address.is_zero() || other.address.is_zero() || one.address == other.address;
}

}  // namespace

bool PortTable::Binding::covers(const IpAddress& other) const {
  return address.is_zero() ? !only_own_family || address.is_v4() == other.is_v4() : address == other;
}

const PortTable::Binding* PortTable::rival_of(const Binding& binding) const {
  for (auto [entry, end] = by_service_.equal_range(binding.service_id); entry != end; ++entry)
    if (exclude_each_other(binding, entry->second)) return &entry->second;
  return nullptr;
}

/// A listener excludes all others that cover the address, so any that covers it will do.
PortTable::Binding* PortTable::find(std::uint64_t service_id, const IpAddress& address) {
  for (auto [entry, end] = by_service_.equal_range(service_id); entry != end; ++entry)
    if (entry->second.covers(address)) return &entry->second;
  return nullptr;
}

PortTable::Binding* PortTable::find(Handle handle) {
  const auto found = by_handle_.find(handle);
  return found != by_handle_.end() ? &found->second->second : nullptr;
}

void PortTable::add(const Binding& binding) {
  by_handle_[binding.handle] = by_service_.emplace(binding.service_id, binding);
}

void PortTable::remove(Handle handle) {
  if (const auto entry = by_handle_.extract(handle)) by_service_.erase(entry.mapped());
}

}  // namespace uroce::control
