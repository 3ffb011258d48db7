#pragma once

#include <filesystem>
#include <string>

#include <uroce/base/file_descriptor.hpp>

namespace uroce::dpdk {

/// Keeps every other process from a PCI function for as long as the result is open. The lock is on the function's
/// folder in sysfs, so it holds between users and leaves nothing behind. Throws std::runtime_error, which names the
/// process that has it.
FileDescriptor lock_pci_device(const std::string& address, const std::filesystem::path& sysfs = "/sys");

}  // namespace uroce::dpdk
