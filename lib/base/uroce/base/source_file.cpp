#include "source_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>

#include <cstring>
#include <stdexcept>

namespace uroce {
namespace {

[[noreturn]] void refuse_file(const std::filesystem::path& path, std::string_view cause) {
  throw std::invalid_argument(fmt::format("cannot read {}: {}", path.native(), cause));
}

}  // namespace

SourceFile::SourceFile(std::filesystem::path path)
    : path_(std::move(path)), file_(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)) {
  struct stat status{};
  if (!file_ || fstat(file_.get(), &status) != 0) refuse_file(path_, std::strerror(errno));
  if (!S_ISREG(status.st_mode)) refuse_file(path_, "it is not a regular file; save it as one first");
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

}  // namespace uroce
