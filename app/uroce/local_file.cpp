#include "local_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>
#include <stdexcept>

namespace uroce::cli {
namespace {

[[noreturn]] void refuse_file(std::string_view action, const std::filesystem::path& path, std::string_view cause) {
  throw std::invalid_argument(fmt::format("cannot {} {}: {}", action, path.native(), cause));
}

}  // namespace

SourceFile::SourceFile(std::filesystem::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) refuse_file("read", path_, std::strerror(errno));
  if (!S_ISREG(status.st_mode)) refuse_file("read", path_, "it is not a regular file; save it as one first");
  size_ = status.st_size;
}

void SourceFile::read(MutableBytes into) {
  while (!into.empty()) {
    const ssize_t count = ::read(file_.get(), into.data(), into.size());
    if (count < 0) throw_errno("cannot read " + path_.native());
    if (count == 0) throw std::runtime_error(path_.native() + " became shorter while it was being read");
    into = into.subspan(count);
  }
}

TargetFile::TargetFile(const std::filesystem::path& path)
    : path_(std::filesystem::weakly_canonical(path)),
      partial_path_(fmt::format("{}.{}.part", path_.native(), getpid())) {
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (path == "-" || (exists && !S_ISREG(status.st_mode))) refuse_file("write", path, "name a regular file");
  if (exists && access(path_.c_str(), W_OK) != 0) refuse_file("write", path, std::strerror(errno));
  file_ = FileDescriptor(
      open(partial_path_.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? status.st_mode & 0777 : 0666));
  if (!file_) refuse_file("write", path, std::strerror(errno));
  if (!exists) return;
  std::ignore = fchown(file_.get(), status.st_uid, status.st_gid);  // as far as this user may
  fchmod(file_.get(), status.st_mode & 0777);
}

TargetFile::~TargetFile() { unlink(partial_path_.c_str()); }

void TargetFile::write(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(file_.get(), bytes.data(), bytes.size());
    if (count < 0) throw_errno("cannot write " + path_.native());
    bytes = bytes.subspan(count);
  }
}

void TargetFile::commit() {
  if (fsync(file_.get()) != 0 || rename(partial_path_.c_str(), path_.c_str()) != 0)
    throw_errno("cannot write " + path_.native());
}

}  // namespace uroce::cli
