#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <uroce/base/bytes.hpp>
#include <uroce/base/entropy.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/memory/access.hpp>
#include <uroce/memory/changed_pages.hpp>
#include <uroce/memory/device_memory.hpp>
#include <uroce/wire/drop.hpp>

namespace uroce {

/// Names a deferred FLUSH, for `Device::finish_flush`.
struct FlushTicket {
  std::uint32_t qp = 0;
  std::uint64_t serial = 0;
};

struct RegionOptions {
  /// The address by which work requests and peers name the first byte. By default, its address in this process.
  std::optional<std::uint64_t> address{};
  /// By default, random.
  std::optional<std::uint32_t> key{};
  /// Starts making a range durable, and must not block. The reply to a persistent FLUSH waits for its ticket.
  std::function<void(MutableBytes, FlushTicket)> persist{};
  /// For memory whose pages come and go. It is asked before each access, and refuses one by returning false.
  bool (*page_in)(Bytes range, bool writes) = nullptr;
  /// Set if the region is part of another device's memory, which it then keeps alive.
  std::shared_ptr<DeviceMemory> device_memory{};
};

enum class WindowType : std::uint8_t { type1 = 1, type2 = 2 };

/// What a bind request asks for.
struct WindowBinding {
  std::uint32_t window_key = 0;
  /// Only its low byte counts. The rest stays the window's own.
  std::uint32_t new_key = 0;
  std::uint32_t region_key = 0;
  Access access = Access::none;
  std::uint64_t address = 0;
  /// 0 unbinds a window of type 1.
  std::uint64_t length = 0;
};

}  // namespace uroce

namespace uroce::memory {

enum class DomainId : std::uint32_t {};

/// The memory behind one key: a region, or a window onto one.
struct KeyEntry {
  std::uint32_t key = 0;
  DomainId domain{};
  Access access = Access::none;
  /// False for a window that is not bound.
  bool valid = true;
  /// Whether `changed_pages`, `page_in` or `device_memory` is set. It lies here because every access reads it.
  bool needs_page_check = false;
  std::optional<WindowType> window{};
  /// The only QP that may use a window of type 2.
  std::uint32_t qp = 0;
  std::uint64_t address = 0;
  MutableBytes bytes{};
  KeyEntry* region = nullptr;
  std::uint32_t bound_windows = 0;
  std::function<void(MutableBytes, FlushTicket)> persist{};
  std::unique_ptr<KeyEntry> next_in_bucket{};
  /// Set while a NIC may read the region by itself.
  std::shared_ptr<void> dma_mapping{};
  std::vector<ChangedPages> changed_pages{};
  bool (*page_in)(Bytes range, bool writes) = nullptr;
  std::shared_ptr<DeviceMemory> device_memory{};

  bool covers(std::uint64_t start, std::uint64_t length) const {
    return start >= address && start - address <= bytes.size() && length <= bytes.size() - (start - address);
  }
};

/// Who is asking for memory.
struct Accessor {
  DomainId domain{};
  std::uint32_t qp = 0;
};

/// The only code that turns a key and an address into a pointer. Each lcore has its own table; lcores share a region
/// by each registering it under the same key. Domains do the same: a key has a meaning only within its domain.
class KeyTable : Pinned {
 public:
  static constexpr std::size_t max_keys = 1 << 20;

  explicit KeyTable(Entropy entropy) : entropy_(std::move(entropy)), buckets_(64) {}

  DomainId new_domain() { return static_cast<DomainId>(++domains_); }

  // These throw std::invalid_argument, and then change nothing.
  KeyEntry& add_region(DomainId domain, MutableBytes bytes, Access access, const RegionOptions& options = {});
  void change_region(KeyEntry& region, DomainId domain, MutableBytes bytes, Access access,
                     const RegionOptions& options);
  KeyEntry& add_window(DomainId domain, WindowType type);

  /// The key stops working at once, as do those of windows bound to it.
  void remove(KeyEntry& entry);
  std::size_t size() const { return size_; }

  bool bind(const WindowBinding& binding, Accessor accessor);
  /// Unbinds a window of type 2.
  bool invalidate(std::uint32_t key, DomainId domain);
  /// For a QP that is going away, so that its windows of type 2 do not pass to the next QP with its number.
  void unbind_windows_of_qp(std::uint32_t qp);

  /// Makes every access fail that the pages' new state would not survive. Pages that were unmapped stay out of reach
  /// for the keys that exist now, whatever is mapped there later. It visits every key.
  void on_pages_changed(const ChangedPages& change);

  /// Looking a range of device memory up begins the CPU's access to it, and this ends it. It must be called before
  /// anyone learns that data was placed. A pointer into device memory lasts until then, or until the next lookup.
  void end_cpu_access() const {
    if (has_had_device_memory_) [[unlikely]]
      finish_cpu_access();
  }

  /// Null unless a region grants all of the range.
  std::uint8_t* local(std::uint32_t key, std::uint64_t address, std::uint64_t length, Access needed,
                      DomainId domain) const {
    const KeyEntry* entry = find(key, domain);
    return entry != nullptr && !entry->window ? reach(*entry, address, length, needed) : nullptr;
  }

  bool is_mapped_for_dma(std::uint32_t key, DomainId domain) const {
    const KeyEntry* entry = find(key, domain);
    return entry != nullptr && entry->dma_mapping;
  }

  /// Null unless a region or window grants all of the range.
  std::uint8_t* remote(std::uint32_t key, std::uint64_t address, std::uint64_t length, Access needed,
                       Accessor accessor) const {
    const KeyEntry* entry = find_remote(key, accessor);
    return entry != nullptr ? reach(*entry, address, length, needed) : nullptr;
  }

  const KeyEntry* find_remote(std::uint32_t key, Accessor accessor) const {
    const KeyEntry* entry = find(key, accessor.domain);
    const bool usable = entry != nullptr && entry->valid && (entry->qp == 0 || entry->qp == accessor.qp);
    return usable ? entry : nullptr;
  }

  /// Finds ranges of one length, for one right, and remembers the last key. The table must not change meanwhile.
  class Cursor {
   public:
    enum class Side : std::uint8_t { local, remote };

    Cursor(const KeyTable& keys, Side side, std::uint32_t length, Access needed, Accessor accessor)
        : keys_(keys), side_(side), length_(length), needed_(needed), accessor_(accessor) {}

    /// Null unless `local` or `remote` would grant the range, and always for a key with `needs_page_check`.
    [[gnu::always_inline]] std::uint8_t* reach(std::uint32_t key, std::uint64_t address) {
      if (key != key_ || address - address_ >= starts_) [[unlikely]] {
        const KeyEntry* entry =
            side_ == Side::local ? keys_.find(key, accessor_.domain) : keys_.find_remote(key, accessor_);
        if (entry == nullptr || (side_ == Side::local && entry->window) || entry->needs_page_check ||
            KeyTable::reach(*entry, address, length_, needed_) == nullptr)
          return nullptr;
        key_ = key;
        address_ = entry->address;
        starts_ = entry->bytes.size() - length_ + 1;
        bytes_ = entry->bytes.data();
      }
      return bytes_ + (address - address_);
    }

   private:
    const KeyTable& keys_;
    Side side_;
    std::uint32_t length_;
    Access needed_;
    Accessor accessor_;
    std::uint32_t key_ = 0;
    std::uint64_t address_ = 0;
    /// How many addresses a range may start at.
    std::uint64_t starts_ = 0;
    std::uint8_t* bytes_ = nullptr;
  };

  /// Why `remote` returned null.
  Fault explain(std::uint32_t key, std::uint64_t address, std::uint64_t length, Access needed, Accessor accessor) const;

 private:
  static std::uint8_t* reach(const KeyEntry& entry, std::uint64_t address, std::uint64_t length, Access needed) {
    if (!allows(entry.access, needed) || !entry.covers(address, length)) return nullptr;
    std::uint8_t* const start = entry.bytes.data() + (address - entry.address);
    if (entry.needs_page_check) [[unlikely]]
      return pages_allow(entry, {start, length}, needed) ? start : nullptr;
    return start;
  }
  /// Pure, to keep the common case short. So a lookup that is repeated with no store between may be left out.
  [[gnu::noinline, gnu::pure]] static bool pages_allow(const KeyEntry& entry, Bytes range, Access needed);

  /// The low byte is left out, so that a window stays in its bucket when it is rebound.
  std::size_t bucket_of(std::uint32_t key, DomainId domain) const {
    return ((key >> 8) + static_cast<std::uint32_t>(domain)) & (buckets_.size() - 1);
  }

  KeyEntry* find(std::uint32_t key, DomainId domain) const {
    KeyEntry* entry = buckets_[bucket_of(key, domain)].get();
    while (entry != nullptr && (entry->key != key || entry->domain != domain)) entry = entry->next_in_bucket.get();
    return entry;
  }

  KeyEntry* find_sharing_index(std::uint32_t key, DomainId domain) const;
  void require_free(std::uint32_t key, DomainId domain) const;
  std::uint32_t fresh_key(DomainId domain) const;
  KeyEntry& add(std::uint32_t key, DomainId domain);
  KeyEntry& link(std::unique_ptr<KeyEntry> entry);
  std::unique_ptr<KeyEntry> unlink(KeyEntry& entry);
  void unbind_windows_if(const std::function<bool(const KeyEntry&)>& chosen);
  static void unbind(KeyEntry& window);

  Entropy entropy_;
  std::vector<std::unique_ptr<KeyEntry>> buckets_;
  std::size_t size_ = 0;
  std::uint32_t domains_ = 0;
  bool has_had_device_memory_ = false;
};

}  // namespace uroce::memory
