#include "dma_table.hpp"

#include <rte_dev.h>
#include <rte_memory.h>

#include <cstdio>
#include <fstream>

namespace uroce::dpdk {
namespace {

/// Reads a list such as /proc/self/maps as far as the mapping that holds `memory`. Empty if none holds all of it.
Bytes skip_to_mapping(std::istream& list, Bytes memory) {
  for (std::string line; std::getline(list, line);) {
    void* start = nullptr;
    void* end = nullptr;
    if (std::sscanf(line.c_str(), "%p-%p", &start, &end) != 2) continue;
    const Bytes mapping(static_cast<std::uint8_t*>(start), static_cast<std::uint8_t*>(end));
    if (lies_within(memory, mapping)) return mapping;
  }
  return {};
}

std::size_t page_size_at(Bytes memory) {
  std::ifstream list("/proc/self/smaps");
  skip_to_mapping(list, memory);
  std::string word;
  while (list >> word && word != "KernelPageSize:") continue;
  std::size_t kibibytes = 0;
  list >> kibibytes;
  return kibibytes << 10;
}

void* start_of(Bytes mapping) { return const_cast<std::uint8_t*>(mapping.data()); }
std::uint64_t bus_address_of(Bytes mapping) { return reinterpret_cast<std::uintptr_t>(mapping.data()); }

}  // namespace

DmaTable::~DmaTable() {
  if (!entries_.empty()) device_.stop();
  for (const auto& [end, entry] : entries_) unmap(entry.mapping);
}

std::optional<Bytes> DmaTable::acquire(Bytes memory) {
  // The short list rules most memory out. The long one makes the kernel walk page tables.
  std::ifstream list("/proc/self/maps");
  const Bytes mapping = skip_to_mapping(list, memory);
  if (mapping.empty() || (bus_address_of(mapping) | mapping.size()) % smallest_page_ != 0) return std::nullopt;

  const std::scoped_lock lock(mutex_);
  const std::uint8_t* const end = mapping.data() + mapping.size();
  if (const auto next = entries_.upper_bound(mapping.data());
      next != entries_.end() && next->second.mapping.data() < end) {
    Entry& entry = next->second;
    if (entry.senders == 0 || !lies_within(memory, entry.mapping)) return std::nullopt;
    ++entry.senders;
    ++entry.users;
    return entry.mapping;
  }
  const std::size_t page_bytes = page_size_at(memory);
  if (page_bytes < smallest_page_ || !map(mapping, page_bytes)) return std::nullopt;
  entries_[end] = {.mapping = mapping};
  return mapping;
}

void DmaTable::retire(Bytes mapping) {
  const std::scoped_lock lock(mutex_);
  --entries_.at(mapping.data() + mapping.size()).senders;
}

void DmaTable::release(Bytes mapping) {
  const std::scoped_lock lock(mutex_);
  const auto found = entries_.find(mapping.data() + mapping.size());
  if (--found->second.users != 0) return;
  unmap(mapping);
  entries_.erase(found);
}

bool DmaTable::map(Bytes mapping, std::size_t page_bytes) {
  if (rte_extmem_register(start_of(mapping), mapping.size(), nullptr, 0, page_bytes) != 0) return false;
  if (rte_dev_dma_map(device_.handle(), start_of(mapping), bus_address_of(mapping), mapping.size()) == 0) return true;
  rte_extmem_unregister(start_of(mapping), mapping.size());
  return false;
}

void DmaTable::unmap(Bytes mapping) {
  rte_dev_dma_unmap(device_.handle(), start_of(mapping), bus_address_of(mapping), mapping.size());
  rte_extmem_unregister(start_of(mapping), mapping.size());
}

}  // namespace uroce::dpdk
