#pragma once

#include <cstdint>
#include <fstream>
#include <string>

namespace uroce::test {

/// What is mapped for a device behind an IOMMU counts as locked.
inline std::uint64_t locked_kib() {
  std::ifstream status("/proc/self/status");
  for (std::string word; status >> word && word != "VmLck:";) continue;
  std::uint64_t kib = 0;
  status >> kib;
  return kib;
}

}  // namespace uroce::test
