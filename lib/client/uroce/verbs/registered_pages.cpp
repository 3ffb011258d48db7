#include "registered_pages.hpp"

#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>

namespace uroce::verbs {

PageRange pages_of(Bytes bytes) {
  const auto start = reinterpret_cast<std::uintptr_t>(bytes.data());
  const std::uintptr_t mask = getpagesize() - 1;
  return bytes.empty() ? PageRange{} : PageRange{start & ~mask, (start + bytes.size() + mask) & ~mask};
}

bool populate_pages(PageRange range, bool writes) {
  void* const start = reinterpret_cast<void*>(range.start);  // NOLINT(performance-no-int-to-ptr)
  return madvise(start, range.end - range.start, writes ? MADV_POPULATE_WRITE : MADV_POPULATE_READ) == 0;
}

bool can_populate_pages() { return populate_pages({}, false); }

RegisteredPages& RegisteredPages::all() {
  static constinit RegisteredPages pages;
  return pages;
}

RegisteredPages::Hold RegisteredPages::add(Bytes region) {
  const PageRange range = pages_of(region);
  make_tables(range);
  auto* const held = new PageRange(range);
  count(range, 1);
  return {held, [this](const PageRange* ended) {
            count(*ended, -1);
            delete ended;
          }};
}

void RegisteredPages::make_tables(PageRange range) {
  for (std::uintptr_t at = range.start; at < range.end; at = next_boundary(at, table_bits)) {
    std::atomic<Table*>& table = entry(tables_, at, table_bits);
    if (table != nullptr) continue;
    void* zeros = mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED) throw std::bad_alloc();
    if (Table* none = nullptr; !table.compare_exchange_strong(none, static_cast<Table*>(zeros)))
      munmap(zeros, sizeof(Table));
  }
}

void RegisteredPages::count(PageRange range, int change) {
  for (std::uintptr_t at = range.start; at < range.end;) {
    Table& table = *entry(tables_, at, table_bits);
    entry(table.blocks, at, block_bits) += change;
    for (const std::uintptr_t end = std::min(range.end, next_boundary(at, block_bits)); at < end; at += 1 << page_bits)
      entry(table.pages, at, page_bits) += change;
  }
}

bool RegisteredPages::overlaps(PageRange range) const {
  // No process has addresses up there, and the steps below would wrap.
  const std::uintptr_t end = std::min(range.end, std::uintptr_t{1} << 57);
  for (std::uintptr_t at = range.start; at < end;) {
    const Table* table = entry(tables_, at, table_bits);
    if (table == nullptr)
      at = next_boundary(at, table_bits);
    else if (entry(table->blocks, at, block_bits) == 0)
      at = next_boundary(at, block_bits);
    else if (entry(table->pages, at, page_bits) == 0)
      at = next_boundary(at, page_bits);
    else
      return true;
  }
  return false;
}

}  // namespace uroce::verbs
