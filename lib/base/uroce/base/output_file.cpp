#include "output_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <charconv>
#include <climits>
#include <cstring>
#include <stdexcept>

#include <uroce/base/entropy.hpp>
#include <uroce/base/ready_wait.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>

namespace uroce {

std::optional<int> descriptor_named_by(const std::filesystem::path& path) {
  constexpr int max_links = 40;  // as in Linux
  std::error_code error;
  std::filesystem::path link = std::filesystem::absolute(path, error);
  for (int links = 0; links < max_links && !error; ++links) {
    if (std::filesystem::equivalent(link.parent_path(), "/proc/self/fd", error)) {
      const std::string name = link.filename();
      int number = -1;
      std::from_chars(name.data(), name.data() + name.size(), number);
      return number;
    }
    link = link.parent_path() / std::filesystem::read_symlink(link, error);
  }
  return std::nullopt;
}

OutputFile::OutputFile(std::filesystem::path path, Replace replace)
    : path_(std::move(path)), target_(resolved_path(path_)), is_in_place_(replace == Replace::at_first_write) {
  if (path_ == "-") refuse("name a regular file, or /dev/stdout");
  if (const std::optional<int> inherited = descriptor_named_by(path_)) {
    inherit(*inherited);
    return;
  }
  struct stat status{};
  const bool exists = stat(path_.c_str(), &status) == 0;
  if (!exists && errno != ENOENT) refuse(std::strerror(errno));
  if (!path_.has_filename() || S_ISDIR(status.st_mode) || S_ISSOCK(status.st_mode) || S_ISBLK(status.st_mode))
    refuse("name a regular file");
  if (exists && access(path_.c_str(), W_OK) != 0) refuse(std::strerror(errno));
  is_regular_ = !exists || S_ISREG(status.st_mode);
  has_old_content_ = is_regular_ && status.st_size != 0;
  if (!is_regular_) {
    is_in_place_ = true;
    return;
  }
  try {
    if (exists && is_in_place_) {
      file_ = open_in_place();
    } else {
      create_partial();  // as a trial, which tells more than the folder's permissions do
      unlink(std::exchange(partial_, {}).c_str());
    }
  } catch (const std::system_error& error) {
    throw std::invalid_argument(error.what());
  }
}

OutputFile::~OutputFile() {
  if (!partial_.empty()) unlink(partial_.c_str());
}

int OutputFile::descriptor() {
  if (has_begun_) return file_.get();
  if (!file_) file_ = is_in_place_ ? open_in_place() : create_partial();
  if (is_in_place_ && is_regular_ && ftruncate(file_.get(), 0) != 0) fail();
  has_begun_ = true;
  return file_.get();
}

void OutputFile::write(Bytes bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::write(descriptor(), bytes.data(), bytes.size());
    if (count < 0) fail();
    bytes = bytes.subspan(count);
  }
}

std::size_t OutputFile::write_some(Bytes bytes) {
  if (is_regular_) {
    write(bytes);
    return bytes.size();
  }
  const ReadyWait wait(descriptor(), POLLOUT);
  std::size_t done = 0;
  // A pipe that is ready takes this much without waiting.
  for (std::size_t size = 0; done < bytes.size() && wait.is_ready(); done += size)
    write(bytes.subspan(done, size = std::min<std::size_t>(bytes.size() - done, PIPE_BUF)));
  return done;
}

void OutputFile::commit() {
  const int file = descriptor();
  if (partial_.empty()) return;
  if (fsync(file) != 0 || rename(partial_.c_str(), target_.c_str()) != 0) fail();
  partial_.clear();
}

void OutputFile::refuse(std::string_view cause) const {
  throw std::invalid_argument(fmt::format("cannot write {}: {}", printable(path_.native()), cause));
}

void OutputFile::fail() const { throw_errno("cannot write " + printable(path_.native())); }

void OutputFile::inherit(int descriptor) {
  struct stat status{};
  // One that closes on exec is this process's own, and cannot be what the user meant.
  if (fcntl(descriptor, F_GETFD) != 0 || (fcntl(descriptor, F_GETFL) & O_ACCMODE) == O_RDONLY ||
      fstat(descriptor, &status) != 0)
    refuse("that descriptor is not open for writing; open it in the shell, or name a file");
  file_ = FileDescriptor(fcntl(descriptor, F_DUPFD_CLOEXEC, 0));
  if (!file_) refuse(std::strerror(errno));
  is_regular_ = S_ISREG(status.st_mode);
  has_begun_ = true;
}

FileDescriptor OutputFile::open_in_place() const {
  FileDescriptor file(open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NOCTTY, 0666));
  if (!file) fail();
  struct flock whole{};
  whole.l_type = F_WRLCK;
  if (is_regular_ && fcntl(file.get(), F_OFD_SETLK, &whole) != 0 && errno == EAGAIN)
    throw std::system_error(std::make_error_code(std::errc::device_or_resource_busy),
                            fmt::format("another process is writing {}; name another file", printable(path_.native())));
  return file;
}

FileDescriptor OutputFile::create_partial() {
  struct stat old{};
  const bool exists = stat(target_.c_str(), &old) == 0;
  // Not named after the target, whose name may be as long as a name can be.
  const std::filesystem::path partial = target_.parent_path() / fmt::format("uroce-{:08x}.part", system_entropy()());
  FileDescriptor file(
      open(partial.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, exists ? old.st_mode & 0777 : 0666));
  if (!file) fail();
  partial_ = partial;
  if (!exists) return file;
  std::ignore = fchown(file.get(), old.st_uid, old.st_gid);  // as far as this user may
  fchmod(file.get(), old.st_mode & 0777);
  return file;
}

}  // namespace uroce
