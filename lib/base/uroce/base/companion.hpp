#pragma once

#include <filesystem>

namespace uroce {

/// A file or folder that comes with the running program. A build has it at `in_build`, and an installation has it
/// under its last name in PREFIX/lib/uroce, wherever that has been moved to.
inline std::filesystem::path companion(const std::filesystem::path& in_build) {
  const std::filesystem::path folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  const std::filesystem::path installed = folder.parent_path() / "lib/uroce" / in_build.filename();
  return exists(folder / in_build) || !exists(installed) ? folder / in_build : installed;
}

}  // namespace uroce
