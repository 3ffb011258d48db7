#include "key_table.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <stdexcept>
#include <utility>

namespace uroce::memory {
namespace {

constexpr Access remote_changes = Access::remote_write | Access::remote_atomic;

void check_device_memory(const DeviceMemory& memory, Bytes bytes, Access access) {
  const Bytes whole = memory.bytes();
  const auto offset = reinterpret_cast<std::uintptr_t>(bytes.data()) - reinterpret_cast<std::uintptr_t>(whole.data());
  if (offset > whole.size() || bytes.size() > whole.size() - offset)
    throw std::invalid_argument("the region does not lie within its device memory");
  if (allows(access, Access::local_write) && !memory.is_writable())
    throw std::invalid_argument("the device memory is read-only; export it for writing, or ask only for reading");
}

std::uint64_t checked_address(MutableBytes bytes, Access access, const RegionOptions& options) {
  if ((access & remote_changes) != Access::none && !allows(access, Access::local_write))
    throw std::invalid_argument("remote write and atomic access need local write access too; add Access::local_write");
  if (options.device_memory) check_device_memory(*options.device_memory, bytes, access);
  const bool zero_based = allows(access, Access::zero_based);
  const auto address = options.address.value_or(zero_based ? 0 : reinterpret_cast<std::uintptr_t>(bytes.data()));
  if (zero_based && address != 0)
    throw std::invalid_argument("a zero-based region starts at address 0; give no other address");
  if (!bytes.empty() && address + (bytes.size() - 1) < address)
    throw std::invalid_argument(
        fmt::format("a region of {} bytes at {:#x} runs past the last address; start it lower", bytes.size(), address));
  return address;
}

bool overlaps(const ChangedPages& pages, Bytes range) {
  const auto start = reinterpret_cast<std::uintptr_t>(range.data());
  return !range.empty() && start < pages.end && pages.start < start + range.size();
}

void set_changed_pages(KeyEntry& entry, std::vector<ChangedPages> pages) {
  if (entry.page_in == nullptr) entry.changed_pages = std::move(pages);
  entry.needs_page_check = entry.page_in != nullptr || entry.device_memory || !entry.changed_pages.empty();
}

/// A change replaces earlier ones where they overlap, except that nothing undoes an unmapping.
std::vector<ChangedPages> with_change(const std::vector<ChangedPages>& earlier, const ChangedPages& change) {
  std::vector<ChangedPages> result;
  for (const ChangedPages& old : earlier) {
    const bool is_final = old.state == PageState::unmapped;
    if (is_final && old.start <= change.start && change.end <= old.end) return earlier;
    if (is_final && change.state != PageState::unmapped) {
      result.push_back(old);
      continue;
    }
    if (old.start < change.start) result.push_back({old.start, std::min(old.end, change.start), old.state});
    if (old.end > change.end) result.push_back({std::max(old.start, change.end), old.end, old.state});
  }
  if (change.state != PageState::writable) result.push_back(change);
  return result;
}

}  // namespace

KeyEntry& KeyTable::add_region(DomainId domain, MutableBytes bytes, Access access, const RegionOptions& options) {
  checked_address(bytes, access, options);
  if (options.key) require_free(*options.key, domain);
  KeyEntry& region = add(options.key ? *options.key : fresh_key(domain), domain);
  change_region(region, domain, bytes, access, options);
  return region;
}

void KeyTable::change_region(KeyEntry& region, DomainId domain, MutableBytes bytes, Access access,
                             const RegionOptions& options) {
  if (find(region.key, region.domain) != &region || region.window)
    throw std::invalid_argument("only a region of this device can be re-registered; a window is bound instead");
  if (options.key && *options.key != region.key)
    throw std::invalid_argument("a region keeps its key; register the memory anew for another one");
  if (region.bound_windows != 0) throw std::invalid_argument("the region has bound windows; unbind them first");
  if (domain != region.domain) require_free(region.key, domain);
  region.address = checked_address(bytes, access, options);
  std::unique_ptr<KeyEntry> moved = unlink(region);
  moved->domain = domain;
  link(std::move(moved));
  region.access = access;
  region.bytes = bytes;
  region.page_in = options.page_in;
  end_cpu_access();
  region.device_memory = options.device_memory;
  has_had_device_memory_ |= options.device_memory != nullptr;
  set_changed_pages(region, {});
  region.persist = options.persist;
}

KeyEntry& KeyTable::add_window(DomainId domain, WindowType type) {
  KeyEntry& window = add(fresh_key(domain), domain);
  window.window = type;
  window.valid = false;
  return window;
}

void KeyTable::remove(KeyEntry& entry) {
  end_cpu_access();
  unbind(entry);
  if (entry.bound_windows != 0) unbind_windows_if([&](const KeyEntry& window) { return window.region == &entry; });
  unlink(entry);
  --size_;
}

bool KeyTable::bind(const WindowBinding& binding, Accessor accessor) {
  // Binds may be queued, so the window's low byte need not be what it was when this one was posted.
  KeyEntry* window = find_sharing_index(binding.window_key, accessor.domain);
  if (window == nullptr || !window->window) return false;
  const bool type2 = window->window == WindowType::type2;
  const bool zero_based = allows(binding.access, Access::zero_based);
  if (type2 ? window->valid || binding.length == 0 : zero_based) return false;

  KeyEntry* region = nullptr;
  if (binding.length != 0) {
    const bool changes = (binding.access & remote_changes) != Access::none;
    const Access needed = Access::window_bind | (changes ? Access::local_write : Access::none);
    if (local(binding.region_key, binding.address, binding.length, needed, accessor.domain) == nullptr) return false;
    region = find(binding.region_key, accessor.domain);
  }
  unbind(*window);
  window->key = (window->key & ~0xFFU) | (binding.new_key & 0xFF);
  if (region == nullptr) return true;

  ++region->bound_windows;
  window->region = region;
  window->valid = true;
  window->access = binding.access & every_remote_access;
  window->qp = type2 ? accessor.qp : 0;
  window->address = zero_based ? 0 : binding.address;
  window->bytes = region->bytes.subspan(binding.address - region->address, binding.length);
  window->page_in = region->page_in;
  window->device_memory = region->device_memory;
  set_changed_pages(*window, region->changed_pages);
  return true;
}

bool KeyTable::invalidate(std::uint32_t key, DomainId domain) {
  KeyEntry* window = find(key, domain);
  if (window == nullptr || window->window != WindowType::type2) return false;
  unbind(*window);
  return true;
}

void KeyTable::unbind_windows_of_qp(std::uint32_t qp) {
  unbind_windows_if([&](const KeyEntry& window) { return window.qp == qp; });
}

void KeyTable::on_pages_changed(const ChangedPages& change) {
  for (const auto& bucket : buckets_)
    for (KeyEntry* entry = bucket.get(); entry != nullptr; entry = entry->next_in_bucket.get())
      if (overlaps(change, entry->bytes)) set_changed_pages(*entry, with_change(entry->changed_pages, change));
}

bool KeyTable::pages_allow(const KeyEntry& entry, Bytes range, Access needed) {
  const bool writes = (needed & (remote_changes | Access::local_write)) != Access::none;
  if (entry.device_memory) return join_cpu_access(*entry.device_memory, writes);
  if (entry.page_in != nullptr) return entry.page_in(range, writes);
  return std::ranges::none_of(entry.changed_pages, [&](const ChangedPages& pages) {
    return overlaps(pages, range) && (writes || pages.state != PageState::read_only);
  });
}

Fault KeyTable::explain(std::uint32_t key, std::uint64_t address, std::uint64_t length, Access needed,
                        Accessor accessor) const {
  const KeyEntry* entry = find_remote(key, accessor);
  if (entry == nullptr) return {Drop::bad_rkey, key};
  if (!allows(entry->access, needed)) return {Drop::region_access, bits_of(needed), bits_of(entry->access)};
  if (!entry->covers(address, 1)) return {Drop::bad_address, address, entry->address};
  // Pages that were unmapped or protected grant no access, nor does device memory that has failed.
  if (entry->covers(address, length)) return {Drop::region_access, bits_of(needed), bits_of(Access::none)};
  return {Drop::past_region_end, length, entry->bytes.size() - (address - entry->address)};
}

KeyEntry* KeyTable::find_sharing_index(std::uint32_t key, DomainId domain) const {
  KeyEntry* entry = buckets_[bucket_of(key, domain)].get();
  while (entry != nullptr && (entry->key >> 8 != key >> 8 || entry->domain != domain))
    entry = entry->next_in_bucket.get();
  return entry;
}

void KeyTable::require_free(std::uint32_t key, DomainId domain) const {
  const KeyEntry* neighbour = find_sharing_index(key, domain);
  if (find(key, domain) != nullptr || (neighbour != nullptr && neighbour->window))
    throw std::invalid_argument(fmt::format("key {:#x} is in use; choose another", key));
}

std::uint32_t KeyTable::fresh_key(DomainId domain) const {
  for (;;) {
    // Short keys are left for owners who choose their own.
    const std::uint32_t key = entropy_();
    if (key > 0xFFFF && find_sharing_index(key, domain) == nullptr) return key;
  }
}

KeyEntry& KeyTable::add(std::uint32_t key, DomainId domain) {
  if (size_ == max_keys)
    throw std::invalid_argument(fmt::format("the limit of {} regions and windows is reached; release some", max_keys));
  if (++size_ > buckets_.size()) {
    auto old = std::exchange(buckets_, std::vector<std::unique_ptr<KeyEntry>>(2 * buckets_.size()));
    for (auto& chain : old)
      while (chain) link(std::exchange(chain, std::exchange(chain->next_in_bucket, nullptr)));
  }
  return link(std::make_unique<KeyEntry>(KeyEntry{.key = key, .domain = domain}));
}

KeyEntry& KeyTable::link(std::unique_ptr<KeyEntry> entry) {
  auto& bucket = buckets_[bucket_of(entry->key, entry->domain)];
  entry->next_in_bucket = std::move(bucket);
  bucket = std::move(entry);
  return *bucket;
}

std::unique_ptr<KeyEntry> KeyTable::unlink(KeyEntry& entry) {
  std::unique_ptr<KeyEntry>* owner = &buckets_[bucket_of(entry.key, entry.domain)];
  while (owner->get() != &entry) owner = &(*owner)->next_in_bucket;
  return std::exchange(*owner, std::exchange(entry.next_in_bucket, nullptr));
}

void KeyTable::unbind_windows_if(const std::function<bool(const KeyEntry&)>& chosen) {
  for (const auto& bucket : buckets_)
    for (KeyEntry* entry = bucket.get(); entry != nullptr; entry = entry->next_in_bucket.get())
      if (chosen(*entry)) unbind(*entry);
}

void KeyTable::unbind(KeyEntry& window) {
  if (window.region == nullptr) return;
  --std::exchange(window.region, nullptr)->bound_windows;
  window.valid = false;
  window.bytes = {};
  window.device_memory.reset();
}

}  // namespace uroce::memory
