#pragma once

#include <sys/stat.h>

#include <filesystem>
#include <map>
#include <optional>
#include <vector>

#include <uroce/base/pinned.hpp>

namespace uroce::daemon {

/// The status of a regular file, or nothing if it is missing and can be made. It changes nothing. Throws
/// std::runtime_error if the file cannot be opened with `flags`, which may have O_CREAT.
std::optional<struct stat> check_file(const std::filesystem::path& path, int flags);

/// The files that one start or reload makes or extends. All are checked first. If a later step fails anyway, the
/// destructor removes new files and shortens extended ones, unless `keep` was called.
class FileChanges : Pinned {
 public:
  ~FileChanges();

  /// Checks the arguments of a `MappedFile`, and that the disk has room for it beside the earlier ones. Returns the
  /// size that it will have. Throws std::runtime_error.
  std::uint64_t check_mapping(const std::filesystem::path& path, std::uint64_t size, bool writable);
  /// Call just before making a file, or extending it to `size`.
  void note(const std::filesystem::path& path, std::uint64_t size = 0);
  void keep() { earlier_.clear(); }

 private:
  struct Earlier {
    std::filesystem::path path;
    /// None if there was no file.
    std::optional<off_t> size;
  };

  std::map<dev_t, std::uint64_t> bytes_needed_;
  std::vector<Earlier> earlier_;
};

}  // namespace uroce::daemon
