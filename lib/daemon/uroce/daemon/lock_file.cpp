#include "lock_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/stat.h>

namespace uroce::daemon {

LockFile::LockFile(const std::filesystem::path& guarded, std::string_view what, std::string_view remedy)
    : path_(path_for(guarded)) {
  // A daemon that is stopping may remove the file between our opening and our locking it.
  while (!is_at_path()) {
    is_new_ = access(path_.c_str(), F_OK) != 0;
    file_ = FileDescriptor(open(path_.c_str(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, S_IRUSR | S_IWUSR));
    if (!file_) throw_errno(fmt::format("cannot make {} {}", what, guarded.native()));
    if (flock(file_.get(), LOCK_EX | LOCK_NB) != 0)
      throw std::runtime_error(fmt::format("another uroced has {}; {}", guarded.native(), remedy));
  }
}

LockFile::~LockFile() {
  if (is_new_ && is_at_path()) unlink(path_.c_str());
}

bool LockFile::is_at_path() const {
  struct stat held{};
  struct stat named{};
  return fstat(file_.get(), &held) == 0 && stat(path_.c_str(), &named) == 0 && held.st_dev == named.st_dev &&
         held.st_ino == named.st_ino;
}

}  // namespace uroce::daemon
