#pragma once

#include <uroce/attach/protocol.hpp>

namespace uroce::attach {

inline constexpr std::string_view device_name = "uroce0";
inline constexpr std::string_view device_folder = "/sys/class/infiniband/uroce0";
inline constexpr std::string_view verbs_file_name = "uverbs0";
inline constexpr std::string_view verbs_file_folder = "/sys/class/infiniband_verbs/uverbs0";

/// Writes, below `root`, what the kernel would have in /sys and /dev for such a device. Some programs look there.
void write_device_files(const std::filesystem::path& root, const Welcome& port);

}  // namespace uroce::attach
