#pragma once

#include <cstdint>
#include <filesystem>

namespace uroce::daemon {

enum class FileUse : std::uint8_t { writable_region, nvme_namespace };

/// Marks the file as having this use while it stays open or mapped. Throws std::runtime_error if any daemon has it in
/// the other use, since a region's clients would write under a mounted file system.
void claim_file(int file, const std::filesystem::path& path, FileUse use);

}  // namespace uroce::daemon
