#pragma once

#include <cstdint>
#include <map>
#include <string>

namespace uroce {

/// `command` is one of the structs of <linux/ethtool.h>, which takes the answer. False if the kernel refuses it.
bool ask_ethtool(const std::string& interface, void* command);

/// What `ethtool -S` shows for a kernel interface. Empty if there is no such interface, or its driver has none.
std::map<std::string, std::uint64_t> read_driver_counters(const std::string& interface);

}  // namespace uroce
