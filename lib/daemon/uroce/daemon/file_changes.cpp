#include "file_changes.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/statvfs.h>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>

namespace uroce::daemon {

std::optional<struct stat> check_file(const std::filesystem::path& path, int flags) {
  struct stat status{};
  if (stat(path.c_str(), &status) != 0) {
    if (errno != ENOENT || (flags & O_CREAT) == 0) throw_errno("cannot open " + path.native());
    const std::filesystem::path folder = resolved_path(path).parent_path();
    if (faccessat(AT_FDCWD, folder.c_str(), W_OK | X_OK, AT_EACCESS) != 0) throw_errno("cannot make " + path.native());
    return std::nullopt;
  }
  if (!S_ISREG(status.st_mode)) throw std::runtime_error(path.native() + " is not a regular file; name one");
  if (!FileDescriptor(open(path.c_str(), (flags & O_ACCMODE) | O_CLOEXEC | O_NONBLOCK)))
    throw_errno("cannot open " + path.native());
  return status;
}

FileChanges::~FileChanges() {
  for (const Earlier& file : earlier_)
    std::ignore = file.size ? truncate(file.path.c_str(), *file.size) : unlink(file.path.c_str());
}

std::uint64_t FileChanges::check_mapping(const std::filesystem::path& path, std::uint64_t size, bool writable) {
  const std::optional<struct stat> old = check_file(path, (writable ? O_RDWR : O_RDONLY) | (size != 0 ? O_CREAT : 0));
  const std::uint64_t old_size = old ? old->st_size : 0;
  if (size == 0) size = old_size;
  if (size == 0) throw std::runtime_error(path.native() + " is empty; give a size");
  if (!writable && size <= old_size) return size;
  check_file(path, O_RDWR | O_CREAT);

  const std::filesystem::path place = old ? path : resolved_path(path).parent_path();
  struct stat status{};
  struct statvfs disk{};
  // Some file systems in memory give no size.
  if (stat(place.c_str(), &status) != 0 || statvfs(place.c_str(), &disk) != 0 || disk.f_blocks == 0) return size;
  const std::uint64_t held = old ? old->st_blocks * S_BLKSIZE : 0;
  bytes_needed_[status.st_dev] += size - std::min(size, held);
  if (bytes_needed_[status.st_dev] > disk.f_bfree * disk.f_frsize)
    throw std::system_error(ENOSPC, std::generic_category(),
                            fmt::format("cannot reserve {} for {}", format_size(size), path.native()));
  return size;
}

void FileChanges::note(const std::filesystem::path& path, std::uint64_t size) {
  struct stat status{};
  if (stat(path.c_str(), &status) == 0) {
    if (static_cast<std::uint64_t>(status.st_size) < size) earlier_.push_back({path, status.st_size});
  } else if (errno == ENOENT) {
    earlier_.push_back({resolved_path(path), std::nullopt});
  }
}

}  // namespace uroce::daemon
