#include "source_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>
#include <stdexcept>

#include <uroce/base/ready_wait.hpp>
#include <uroce/base/signals.hpp>

namespace uroce {
namespace {

[[noreturn]] void refuse_file(const std::filesystem::path& path, std::string_view cause) {
  throw std::invalid_argument(fmt::format("cannot read {}: {}", path.native(), cause));
}

}  // namespace

SourceFile::SourceFile(std::filesystem::path path)
    : path_(std::move(path)),
      file_(path_ == "-" ? fcntl(STDIN_FILENO, F_DUPFD_CLOEXEC, 0)
                         : open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) refuse_file(path_, std::strerror(errno));
  // The files of /proc have the size 0, whatever they hold.
  if (S_ISREG(status.st_mode) && status.st_size != 0)
    size_ = std::max<off_t>(status.st_size - lseek(file_.get(), 0, SEEK_CUR), 0);
  if (S_ISDIR(status.st_mode) || (path_ != "-" && !S_ISFIFO(status.st_mode) && !S_ISREG(status.st_mode)))
    refuse_file(path_, "it is not a regular file; name one, or give - for standard input");
}

std::optional<std::size_t> SourceFile::read_some(MutableBytes into) {
  const ReadyWait wait(file_.get(), POLLIN);
  std::size_t done = 0;
  while (done < into.size() && !has_ended_ && (size_ || wait.is_ready())) {
    const ssize_t count = ::read(file_.get(), &into[done], into.size() - done);
    if (count < 0 && errno != EAGAIN && errno != EINTR) throw_errno("cannot read " + path_.native());
    if (count == 0 && size_) throw std::runtime_error(path_.native() + " became shorter while it was being read");
    if (count == 0) has_ended_ = true;
    if (count <= 0) break;
    done += count;
  }
  return done == 0 && has_ended_ ? std::nullopt : std::optional(done);
}

std::optional<std::vector<std::uint8_t>> SourceFile::read_all(std::uint64_t most) {
  if (size_ > most) return std::nullopt;
  std::vector<std::uint8_t> whole;
  std::vector<std::uint8_t> piece(64 << 10);
  while (whole.size() != size_) {
    piece.resize(std::min<std::uint64_t>(piece.size(), size_.value_or(UINT64_MAX) - whole.size()));
    const std::optional<std::size_t> count = read_some(piece);
    if (!count) break;
    if (stop_requested != 0) throw std::runtime_error("interrupted while reading " + path_.native());
    if (whole.size() + *count > most) return std::nullopt;
    whole.insert(whole.end(), piece.begin(), piece.begin() + static_cast<std::ptrdiff_t>(*count));
  }
  return whole;
}

}  // namespace uroce
