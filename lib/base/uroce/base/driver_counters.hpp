#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace uroce {

/// What `ethtool -S` shows for a kernel interface. Empty if there is no such interface, or its driver has none.
std::map<std::string, std::uint64_t> read_driver_counters(const std::string& interface);

}  // namespace uroce
