#pragma once

#include <filesystem>

namespace uroce {

/// Where `path` leads: absolute, with every symbolic link followed, even a last one whose target does not exist yet.
inline std::filesystem::path resolved_path(const std::filesystem::path& path) {
  constexpr int max_links = 40;  // as in Linux
  std::error_code error;
  std::filesystem::path result = std::filesystem::absolute(path, error);
  for (int links = 0; links < max_links; ++links) {
    if (auto canonical = std::filesystem::weakly_canonical(result, error); !error) result = std::move(canonical);
    const std::filesystem::path target = std::filesystem::read_symlink(result, error);
    if (error) break;
    result = result.parent_path() / target;
  }
  return result;
}

}  // namespace uroce
