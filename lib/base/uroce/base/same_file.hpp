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

/// Whether two paths name one file, through whatever links or mounts. The file need not exist yet.
inline bool is_same_file(const std::filesystem::path& one, const std::filesystem::path& other) {
  if (one.empty() || other.empty()) return false;
  std::error_code error;
  if (std::filesystem::equivalent(one, other, error)) return true;
  const std::filesystem::path first = resolved_path(one);
  const std::filesystem::path second = resolved_path(other);
  return first == second || (first.filename() == second.filename() &&
                             std::filesystem::equivalent(first.parent_path(), second.parent_path(), error));
}

}  // namespace uroce
