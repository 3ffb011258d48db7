#include "file_claim.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <stdexcept>

namespace uroce::daemon {

// A mark is a shared lock on one byte far beyond the end, which leaves `flock` to a region's other users.
void claim_file(int file, const std::filesystem::path& path, FileUse use) {
  constexpr off_t first_mark = off_t{1} << 62;
  const bool is_region = use == FileUse::writable_region;
  const off_t other_mark = first_mark + (is_region ? 2 : 0);
  struct flock own{
      .l_type = F_RDLCK, .l_whence = SEEK_SET, .l_start = first_mark + (is_region ? 0 : 2), .l_len = 1, .l_pid = 0};
  struct flock other{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = other_mark, .l_len = 1, .l_pid = 0};
  fcntl(file, F_OFD_SETLK, &own);
  if (fcntl(file, F_OFD_GETLK, &other) == 0 && other.l_type != F_UNLCK && other.l_start == other_mark)
    throw std::runtime_error(fmt::format("{} is in use by a uroced as {}; remove that first, or name another file",
                                         path.native(), is_region ? "a namespace" : "a writable region"));
}

}  // namespace uroce::daemon
