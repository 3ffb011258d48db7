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
struct Grant {
  std::uint32_t key = 0;
  DomainId domain{};
  Access access = Access::none;
  /// False for a window that is not bound.
  bool valid = true;
  /// Whether `changed_pages` has any. It lies here because every access reads it.
  bool has_changed_pages = false;
  std::optional<WindowType> window{};
  /// The only QP that may use a window of type 2.
  std::uint32_t qp = 0;
  std::uint64_t address = 0;
  MutableBytes bytes{};
  Grant* region = nullptr;
  std::uint32_t bound_windows = 0;
  std::function<void(MutableBytes, FlushTicket)> persist{};
  std::unique_ptr<Grant> next_in_bucket{};
  /// Set while a NIC may read the region by itself.
  std::shared_ptr<void> dma_mapping{};
  std::vector<ChangedPages> changed_pages{};

  bool covers(std::uint64_t start, std::uint64_t length) const {
    return start >= address && start - address <= bytes.size() && length <= bytes.size() - (start - address);
  }
};

/// Who is asking for memory.
struct Accessor {
  DomainId domain{};
  std::uint32_t qp = 0;
};

/// The only code that turns a key and an address into a pointer. Each engine has its own table; engines share a region
/// by each registering it under the same key. Domains do the same: a key has a meaning only within its domain.
class KeyTable : Pinned {
 public:
  static constexpr std::size_t max_keys = 1 << 20;

  explicit KeyTable(Entropy entropy) : entropy_(std::move(entropy)), buckets_(64) {}

  DomainId new_domain() { return static_cast<DomainId>(++domains_); }

  // These throw std::invalid_argument, and then change nothing.
  Grant& add_region(DomainId domain, MutableBytes bytes, Access access, const RegionOptions& options = {});
  void change_region(Grant& region, DomainId domain, MutableBytes bytes, Access access, const RegionOptions& options);
  Grant& add_window(DomainId domain, WindowType type);

  /// The key stops working at once, as do those of windows bound to it.
  void remove(Grant& grant);
  std::size_t size() const { return size_; }

  bool bind(const WindowBinding& binding, Accessor accessor);
  /// Unbinds a window of type 2.
  bool invalidate(std::uint32_t key, DomainId domain);
  /// For a QP that is going away, so that its windows of type 2 do not pass to the next QP with its number.
  void unbind_windows_of_qp(std::uint32_t qp);

  /// Makes every access fail that the pages' new state would not survive. Pages that were unmapped stay out of reach
  /// for the keys that exist now, whatever is mapped there later. It visits every key.
  void on_pages_changed(const ChangedPages& change);

  /// Null unless a region grants all of the range.
  std::uint8_t* local(std::uint32_t key, std::uint64_t address, std::uint64_t length, Access needed,
                      DomainId domain) const {
    const Grant* grant = find(key, domain);
    return grant != nullptr && !grant->window ? reach(*grant, address, length, needed) : nullptr;
  }

  bool is_mapped_for_dma(std::uint32_t key, DomainId domain) const {
    const Grant* grant = find(key, domain);
    return grant != nullptr && grant->dma_mapping;
  }

  /// Null unless a region or window grants all of the range.
  std::uint8_t* remote(std::uint32_t key, std::uint64_t address, std::uint64_t length, Access needed,
                       Accessor accessor) const {
    const Grant* grant = find_remote(key, accessor);
    return grant != nullptr ? reach(*grant, address, length, needed) : nullptr;
  }

  const Grant* find_remote(std::uint32_t key, Accessor accessor) const {
    const Grant* grant = find(key, accessor.domain);
    const bool usable = grant != nullptr && grant->valid && (grant->qp == 0 || grant->qp == accessor.qp);
    return usable ? grant : nullptr;
  }

  /// Why `remote` returned null.
  Fault explain(std::uint32_t key, std::uint64_t address, std::uint64_t length, Access needed, Accessor accessor) const;

 private:
  static std::uint8_t* reach(const Grant& grant, std::uint64_t address, std::uint64_t length, Access needed) {
    if (!allows(grant.access, needed) || !grant.covers(address, length)) return nullptr;
    std::uint8_t* const start = grant.bytes.data() + (address - grant.address);
    if (grant.has_changed_pages) [[unlikely]]
      return pages_allow(grant, {start, length}, needed) ? start : nullptr;
    return start;
  }
  [[gnu::noinline, gnu::pure]] static bool pages_allow(const Grant& grant, Bytes range, Access needed);

  /// The low byte is left out, so that a window stays in its bucket when it is rebound.
  std::size_t bucket_of(std::uint32_t key, DomainId domain) const {
    return ((key >> 8) + static_cast<std::uint32_t>(domain)) & (buckets_.size() - 1);
  }

  Grant* find(std::uint32_t key, DomainId domain) const {
    Grant* grant = buckets_[bucket_of(key, domain)].get();
    while (grant != nullptr && (grant->key != key || grant->domain != domain)) grant = grant->next_in_bucket.get();
    return grant;
  }

  Grant* find_sharing_index(std::uint32_t key, DomainId domain) const;
  void require_free(std::uint32_t key, DomainId domain) const;
  std::uint32_t fresh_key(DomainId domain) const;
  Grant& add(std::uint32_t key, DomainId domain);
  Grant& link(std::unique_ptr<Grant> grant);
  std::unique_ptr<Grant> unlink(Grant& grant);
  void unbind_windows_if(const std::function<bool(const Grant&)>& chosen);
  static void unbind(Grant& window);

  Entropy entropy_;
  std::vector<std::unique_ptr<Grant>> buckets_;
  std::size_t size_ = 0;
  std::uint32_t domains_ = 0;
};

}  // namespace uroce::memory
