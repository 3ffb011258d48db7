#pragma once

#include <filesystem>

#include "port.hpp"
#include "shared_port.hpp"

namespace uroce::dpdk {

/// Throws std::runtime_error unless the device exists, its kernel driver lets DPDK use it, and hugepages are free.
PortSurvey survey_pci(const std::string& address, std::size_t lcores, const std::filesystem::path& sysfs = "/sys");

/// A NIC, with a queue pair for each lcore if it has that many. A ConnectX is shared with the kernel.
std::shared_ptr<SharedPort> open_pci(const PortSettings& settings, std::size_t lcores);

}  // namespace uroce::dpdk
