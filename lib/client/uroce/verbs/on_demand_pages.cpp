#include "on_demand_pages.hpp"

#include <sys/mman.h>

#include "registered_pages.hpp"

namespace uroce::verbs {

OnDemandPages& OnDemandPages::all() {
  static constinit OnDemandPages pages;
  return pages;
}

bool OnDemandPages::for_each_word(PageRange range, bool writes, auto&& visit) {
  const auto next_boundary = [](std::uintptr_t address, unsigned bits) { return ((address >> bits) + 1) << bits; };
  bool has_tables = range.end <= address_end;
  for (std::uintptr_t at = range.start, end = std::min(range.end, address_end); at < end;) {
    Table* table = tables_[at >> table_bits];
    const std::uintptr_t next = std::min(end, next_boundary(at, table != nullptr ? word_bits : table_bits));
    if (table != nullptr) {
      auto& words = (*table)[writes ? 1 : 0];
      const std::uint64_t pages = (next - at + (1 << page_bits) - 1) >> page_bits;
      visit(words[(at >> word_bits) % words.size()], ~std::uint64_t{0} >> (64 - pages) << (at >> page_bits) % 64);
    }
    has_tables &= table != nullptr;
    at = next;
  }
  return has_tables;
}

bool OnDemandPages::has(PageRange range, bool writes) {
  std::uint64_t missing = 0;
  return for_each_word(range, writes, [&](const Word& word, std::uint64_t bits) { missing |= bits & ~word; }) &&
         missing == 0;
}

void OnDemandPages::add(PageRange range, bool writes) {
  for (std::uintptr_t index = range.start >> table_bits;
       index <= (range.end - 1) >> table_bits && index < tables_.size(); ++index) {
    if (tables_[index] != nullptr) continue;
    void* zeros = mmap(nullptr, sizeof(Table), PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (zeros == MAP_FAILED) return;
    if (Table* none = nullptr; !tables_[index].compare_exchange_strong(none, static_cast<Table*>(zeros)))
      munmap(zeros, sizeof(Table));
  }
  const auto set = [](Word& word, std::uint64_t bits) { word |= bits; };
  for_each_word(range, false, set);
  if (writes) for_each_word(range, true, set);
}

bool OnDemandPages::page_in(Bytes range, bool writes) {
  const PageRange pages = pages_of(range);
  if (all().has(pages, writes)) return true;
  const int error = errno;
  const bool is_there = populate_pages(pages, writes);
  // Without the hooks, nothing would say when a page has gone.
  if (is_there && uroce_observe_pages != nullptr) all().add(pages, writes);
  errno = error;
  return is_there;
}

void OnDemandPages::drop(PageRange range) {
  range = {std::max(range.start, start_.load()), std::min(range.end, end_.load())};
  for (const bool writes : {false, true})
    for_each_word(range, writes, [](Word& word, std::uint64_t bits) {
      if ((word & bits) != 0) word &= ~bits;
    });
}

OnDemandPages::Hold OnDemandPages::watch(Bytes region) {
  const PageRange range = pages_of(region);
  auto* const held = new PageRange(range);
  start_ = regions_ == 0 ? range.start : std::min(start_.load(), range.start);
  end_ = std::max(end_.load(), range.end);
  ++regions_;
  // They may have changed while nobody watched them.
  drop(range);
  return {held, [this](const PageRange* ended) {
            if (--regions_ == 0) end_ = 0;
            delete ended;
          }};
}

}  // namespace uroce::verbs
