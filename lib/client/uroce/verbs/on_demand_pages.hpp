#pragma once

#include <array>
#include <atomic>
#include <memory>

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>

#include "page_observer.hpp"

namespace uroce::verbs {

/// The device's page table for regions with IBV_ACCESS_ON_DEMAND, whose pages may come and go. The first access to a
/// page asks the kernel for it, as a NIC's page fault does, and the hooks drop it when it is unmapped or protected.
class OnDemandPages : Pinned {
 public:
  /// Keeps a region's range watched for as long as it lives.
  using Hold = std::shared_ptr<const PageRange>;

  /// The process's only one, which is never destroyed.
  static OnDemandPages& all();
  /// Whether the process itself could make the access now. Engines may call it at the same time.
  static bool page_in(Bytes range, bool writes);

  /// Whether a region may cover any of it. It takes no lock.
  bool overlaps(PageRange range) const {
    return std::max(range.start, start_.load()) < std::min(range.end, end_.load());
  }

  // These need all of the device's locks.
  Hold watch(Bytes region);
  void drop(PageRange range);

 private:
  static constexpr unsigned page_bits = 12;
  static constexpr unsigned word_bits = page_bits + 6;
  static constexpr unsigned table_bits = 30;
  /// Pages above this are asked for at each access.
  static constexpr std::uintptr_t address_end = std::uintptr_t{1} << 48;

  using Word = std::atomic<std::uint64_t>;
  /// A bit for each page of 1 GiB: first whether it may be read, then whether it may be written.
  using Table = std::array<std::array<Word, 1 << (table_bits - word_bits)>, 2>;

  /// Calls `visit(word, bits)` for the range's pages, where they have a table. False unless they all have.
  bool for_each_word(PageRange range, bool writes, auto&& visit);
  bool has(PageRange range, bool writes);
  void add(PageRange range, bool writes);

  std::array<std::atomic<Table*>, (address_end >> table_bits)> tables_{};
  /// These span all regions.
  std::atomic<std::uintptr_t> start_ = 0;
  std::atomic<std::uintptr_t> end_ = 0;
  std::size_t regions_ = 0;
};

}  // namespace uroce::verbs
