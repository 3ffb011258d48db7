#include "append_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>

#include <cstring>

#include "file_changes.hpp"
#include "log.hpp"

namespace uroce::daemon {

AppendFile::AppendFile(std::filesystem::path path) : path_(std::move(path)) {
  if (std::error_code ignored; is_other(path_, ignored))
    throw std::runtime_error(path_.native() + " is not a regular file; for a pipe, use `uroce events`");
  if (is_wanted()) check_file(path_, O_WRONLY | O_CREAT);
}

bool AppendFile::is_removed() const {
  struct stat status{};
  return file_ && fstat(file_.get(), &status) == 0 && status.st_nlink == 0;
}

void AppendFile::open() {
  if (!is_wanted()) return;
  check_file(path_, O_WRONLY | O_CREAT);
  FileDescriptor file(::open(path_.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR | S_IRGRP));
  if (!file) throw_errno("cannot write to " + path_.native());
  file_ = std::move(file);
}

AppendFile::Written AppendFile::append(Bytes bytes) {
  // The end is looked up each time, because log rotation may have emptied the file.
  Written written{.offset = static_cast<std::uint64_t>(lseek(file_.get(), 0, SEEK_END))};
  int error = is_removed() ? ENOENT : 0;
  while (written.size < bytes.size() && error == 0) {
    const Bytes rest = bytes.subspan(written.size);
    const ssize_t count =
        pwrite(file_.get(), rest.data(), rest.size(), static_cast<off_t>(written.offset + written.size));
    if (count < 0)
      error = errno;
    else
      written.size += count;
  }
  if (!std::exchange(is_failing_, error != 0) && error != 0)
    log::about_peer(fmt::format("cannot write to {}, so data is being lost: {}", path_.native(), std::strerror(error)));
  return written;
}

void AppendFile::cut_at(std::uint64_t size) const { std::ignore = ftruncate(file_.get(), static_cast<off_t>(size)); }

void AppendFile::sync() const {
  if (file_) fsync(file_.get());
}

}  // namespace uroce::daemon
