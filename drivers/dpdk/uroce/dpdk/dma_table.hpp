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
  /// Whether a started device can send from such memory, and can be brought to let go of it.
  static bool suits(const Device& device);

  explicit DmaTable(Device& device) : device_(device) {}
  ~DmaTable();

  /// The mapping that holds `memory`. Nothing if that is not on hugepages, or the device refuses it.
  std::optional<Bytes> acquire(Bytes memory);
  /// With `in_use`, the device may still read it. It then stays mapped until the port closes, and is not used again.
  void release(Bytes mapping, bool in_use);

 private:
  struct Entry {
    Bytes mapping;
    std::size_t users = 0;
    bool abandoned = false;
  };

  bool map(Bytes mapping, std::size_t page_bytes);
  void unmap(Bytes mapping);

  Device& device_;
  std::mutex mutex_;
  /// By where they end.
  std::map<const std::uint8_t*, Entry> entries_;
};

inline bool lies_within(Bytes part, Bytes whole) {
  return part.data() >= whole.data() && part.data() + part.size() <= whole.data() + whole.size();
}

}  // namespace uroce::dpdk
