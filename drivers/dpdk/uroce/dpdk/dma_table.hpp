#pragma once

#include <map>
#include <mutex>
#include <optional>

#include <uroce/base/bytes.hpp>

#include "device.hpp"

namespace uroce::dpdk {

/// The hugepage memory that a device may read. It maps whole mappings of the process, and counts the lcores that use
/// each. Any thread may call it.
class DmaTable : Pinned {
 public:
  static constexpr std::size_t smallest_hugepage = 2 << 20;

  explicit DmaTable(Device& device, std::size_t smallest_page = smallest_hugepage)
      : device_(device), smallest_page_(smallest_page) {}
  ~DmaTable();

  /// The mapping that holds `memory`. Nothing if that is not on hugepages, or the device refuses it.
  std::optional<Bytes> acquire(Bytes memory);
  /// The caller will send no more from it. Once nobody will, the process may put other pages at its address, so it
  /// cannot be acquired again until it has been unmapped.
  void retire(Bytes mapping);
  /// After `retire`, when the device has read all that the caller sent from it. The last call unmaps it.
  void release(Bytes mapping);

 private:
  struct Entry {
    Bytes mapping;
    /// How many have not retired it, and how many have not released it.
    std::size_t senders = 1;
    std::size_t users = 1;
  };

  bool map(Bytes mapping, std::size_t page_bytes);
  void unmap(Bytes mapping);

  Device& device_;
  std::size_t smallest_page_;
  std::mutex mutex_;
  /// By where they end.
  std::map<const std::uint8_t*, Entry> entries_;
};

inline bool lies_within(Bytes part, Bytes whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

}  // namespace uroce::dpdk
