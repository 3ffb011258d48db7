#pragma once

#include <array>
#include <atomic>
#include <memory>

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>

#include "page_observer.hpp"

namespace uroce::verbs {

/// The pages that hold any of the bytes.
PageRange pages_of(Bytes bytes);
/// Faults the pages in. False unless they are all mapped, with the right that is needed.
bool populate_pages(PageRange range, bool writes);
/// Linux before 5.14 cannot.
bool can_populate_pages();

/// Counts the regions on each page, so that `free` and `munmap` can tell with no lock that they need none.
class RegisteredPages : Pinned {
 public:
  /// Counts a region for as long as it lives.
  using Hold = std::shared_ptr<const PageRange>;

  /// The process's only one, which is never destroyed.
  static RegisteredPages& all();

  Hold add(Bytes region);
  bool overlaps(PageRange range) const;

 private:
  static constexpr unsigned page_bits = 12;
  static constexpr unsigned block_bits = 21;
  static constexpr unsigned table_bits = 30;
  static constexpr unsigned address_bits = 48;

  /// For 1 GiB. A block's count lets a search skip 2 MiB. Only the parts that are used take memory.
  struct Table {
    std::array<std::atomic<std::uint32_t>, 1 << (table_bits - block_bits)> blocks;
    std::array<std::atomic<std::uint32_t>, 1 << (table_bits - page_bits)> pages;
  };

  /// Higher addresses share the counts of lower ones, which only makes `overlaps` true more often.
  static auto& entry(auto& array, std::uintptr_t address, unsigned bits) {
    return array[(address >> bits) % array.size()];
  }
  static std::uintptr_t next_boundary(std::uintptr_t address, unsigned bits) { return ((address >> bits) + 1) << bits; }

  void make_tables(PageRange range);
  void count(PageRange range, int change);

  std::array<std::atomic<Table*>, 1 << (address_bits - table_bits)> tables_{};
};

}  // namespace uroce::verbs
