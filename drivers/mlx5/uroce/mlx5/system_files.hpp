#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

// Reading sysfs and procfs. What is missing or unreadable is empty, and no text holds a control character.
namespace uroce::mlx5 {

/// The lines of a regular file, as far as its first 64 KiB.
std::vector<std::string> read_lines(const std::filesystem::path& file);
/// The first line, trimmed.
std::string read_text(const std::filesystem::path& file);
/// Decimal, or hexadecimal after "0x". Nothing for a negative number, which is how sysfs says "none".
std::optional<std::uint64_t> read_number(const std::filesystem::path& file);
/// The last part of a symbolic link's target.
std::string read_link_name(const std::filesystem::path& link);
/// Sorted.
std::vector<std::string> list_names(const std::filesystem::path& folder);
bool is_present(const std::filesystem::path& path);

}  // namespace uroce::mlx5
