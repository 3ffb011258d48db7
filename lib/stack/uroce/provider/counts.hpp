#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace uroce::provider {

/// Counters by name. One that a device cannot tell is absent, which is not the same as zero.
using Counts = std::map<std::string, std::uint64_t, std::less<>>;

inline void add_counts(Counts& sum, const Counts& more) {
  for (const auto& [name, value] : more) sum[name] += value;
}

inline Counts counts_since(const Counts& earlier, Counts later) {
  for (auto& [name, value] : later)
    if (const auto found = earlier.find(name); found != earlier.end()) value -= std::min(value, found->second);
  return later;
}

}  // namespace uroce::provider
