#pragma once

#include <optional>

#include <uroce/base/bytes.hpp>

#include "device.hpp"

namespace uroce::dpdk {

/// The hugepage memory that a device may read. It maps whole mappings of the process, and counts the lcores that use
/// each. Any thread may call it. The tables of a process know of each other, because DPDK takes each mapping only once.
class DmaTable : Pinned {
 public:
  static constexpr std::size_t smallest_hugepage = 2 << 20;

  /// All devices under vfio share one set of mappings. A ConnectX has its own.
  enum class Mappings : std::uint8_t { shared, own };

  DmaTable(Device& device, Mappings mappings, std::size_t smallest_page = smallest_hugepage)
      : device_(device), domain_(mappings == Mappings::own ? &device : nullptr), smallest_page_(smallest_page) {}
  ~DmaTable();

  /// The mapping that holds `memory`. Nothing if that is not on hugepages, or the device refuses it.
  std::optional<Bytes> acquire(Bytes memory);
  /// The caller will send no more from it. Once nobody will, the process may put other pages at its address, so it
  /// cannot be acquired again until it has been unmapped.
  void retire(Bytes mapping);
  /// After `retire`, when the device has read all that the caller sent from it. The last call unmaps it.
  void release(Bytes mapping);

 private:
  struct Entry;
  struct Entries;
  static Entries& entries();

  bool domain_has(const Entry& entry) const;
  /// Unmaps the entry for this table. True if no other table has it.
  bool leave(Entry& entry);

  Device& device_;
  /// The same for tables that share their mappings.
  const void* domain_;
  std::size_t smallest_page_;
};

inline bool lies_within(Bytes part, Bytes whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

}  // namespace uroce::dpdk
