#include "dma_table.hpp"

#include <rte_dev.h>
#include <rte_memory.h>

#include <algorithm>
#include <cstdio>
#include <fstream>
#include <map>
#include <mutex>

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
const std::uint8_t* end_of(Bytes mapping) { return mapping.data() + mapping.size(); }
std::uint64_t bus_address_of(Bytes mapping) { return reinterpret_cast<std::uintptr_t>(mapping.data()); }

}  // namespace

struct DmaTable::Entry {
  /// How many of a table's lcores have not retired it, and how many have not released it.
  struct Use {
    std::size_t senders = 0;
    std::size_t users = 0;
  };

  Bytes mapping;
  std::map<const DmaTable*, Use> uses{};
};

struct DmaTable::Entries {
  std::mutex mutex;
  std::map<const std::uint8_t*, Entry> by_end;
};

DmaTable::Entries& DmaTable::entries() {
  static Entries of_process;
  return of_process;
}

DmaTable::~DmaTable() {
  const std::scoped_lock lock(entries().mutex);
  auto& by_end = entries().by_end;
  if (std::ranges::any_of(by_end, [this](const auto& each) { return each.second.uses.contains(this); })) device_.stop();
  for (auto each = by_end.begin(); each != by_end.end();)
    each = each->second.uses.contains(this) && leave(each->second) ? by_end.erase(each) : std::next(each);
}

std::optional<Bytes> DmaTable::acquire(Bytes memory) {
  // The short list rules most memory out. The long one makes the kernel walk page tables.
  std::ifstream list("/proc/self/maps");
  const Bytes mapping = skip_to_mapping(list, memory);
  if (mapping.empty() || (bus_address_of(mapping) | mapping.size()) % smallest_page_ != 0) return std::nullopt;

  const std::scoped_lock lock(entries().mutex);
  auto& by_end = entries().by_end;
  auto found = by_end.upper_bound(mapping.data());
  if (found != by_end.end() && found->second.mapping.data() < end_of(mapping)) {
    const bool retired =
        std::ranges::all_of(found->second.uses, [](const auto& use) { return use.second.senders == 0; });
    if (retired || !lies_within(memory, found->second.mapping)) return std::nullopt;
  } else {
    const std::size_t page_bytes = page_size_at(memory);
    if (page_bytes < smallest_page_ ||
        rte_extmem_register(start_of(mapping), mapping.size(), nullptr, 0, page_bytes) != 0)
      return std::nullopt;
    found = by_end.emplace(end_of(mapping), Entry{.mapping = mapping}).first;
  }

  Entry& entry = found->second;
  if (!domain_has(entry) && rte_dev_dma_map(device_.handle(), start_of(entry.mapping), bus_address_of(entry.mapping),
                                            entry.mapping.size()) != 0) {
    if (entry.uses.empty()) {
      rte_extmem_unregister(start_of(mapping), mapping.size());
      by_end.erase(found);
    }
    return std::nullopt;
  }
  Entry::Use& use = entry.uses[this];
  ++use.senders;
  ++use.users;
  return entry.mapping;
}

void DmaTable::retire(Bytes mapping) {
  const std::scoped_lock lock(entries().mutex);
  --entries().by_end.at(end_of(mapping)).uses.at(this).senders;
}

void DmaTable::release(Bytes mapping) {
  const std::scoped_lock lock(entries().mutex);
  Entry& entry = entries().by_end.at(end_of(mapping));
  if (--entry.uses.at(this).users == 0 && leave(entry)) entries().by_end.erase(end_of(mapping));
}

bool DmaTable::domain_has(const Entry& entry) const {
  return std::ranges::any_of(entry.uses, [this](const auto& use) { return use.first->domain_ == domain_; });
}

bool DmaTable::leave(Entry& entry) {
  const Bytes mapping = entry.mapping;
  entry.uses.erase(this);
  if (!domain_has(entry))
    rte_dev_dma_unmap(device_.handle(), start_of(mapping), bus_address_of(mapping), mapping.size());
  if (!entry.uses.empty()) return false;
  rte_extmem_unregister(start_of(mapping), mapping.size());
  return true;
}

}  // namespace uroce::dpdk
