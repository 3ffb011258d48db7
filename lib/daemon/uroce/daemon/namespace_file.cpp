#include "namespace_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/file.h>
#include <sys/xattr.h>

#include <charconv>

#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>
#include <uroce/nvme/disk.hpp>

#include "file_claim.hpp"
#include "log.hpp"

namespace uroce::daemon {
namespace {

constexpr const char* id_attribute = "user.uroce.namespace";

}  // namespace

NamespaceFile::NamespaceFile(const NamespaceConfig& config, FileChanges& changes)
    : path_(config.file), is_writable_(!config.read_only) {
  struct stat status{};
  const bool is_new = stat(path_.c_str(), &status) != 0 && errno == ENOENT && config.size != 0 && is_writable_;
  is_device_ = S_ISBLK(status.st_mode);
  if (status.st_mode != 0 && !is_device_ && !S_ISREG(status.st_mode))
    throw std::runtime_error(path_.native() + " is neither a regular file nor a block device; name one");
  // For a device, O_EXCL refuses one that is mounted.
  const int flags = (is_writable_ ? O_RDWR : O_RDONLY) | (is_new ? O_CREAT : 0) | (is_new || is_device_ ? O_EXCL : 0);
  const std::filesystem::path target = resolved_path(path_);
  if (is_new) changes.note(target);
  file_ = FileDescriptor(open(target.c_str(), flags | O_CLOEXEC, S_IRUSR | S_IWUSR));
  if (!file_ && errno != EBUSY) throw_errno("cannot open " + path_.native());
  if (!file_ || flock(file_.get(), LOCK_EX | LOCK_NB) != 0)
    throw std::runtime_error(path_.native() +
                             " is in use by another uroced, namespace or program; stop that, or name another file");
  claim_file(file_.get(), path_, FileUse::nvme_namespace);
  // A Flush syncs only data, so the name must be durable already.
  if (is_new) fsync(FileDescriptor(open(target.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
}

std::uint64_t NamespaceFile::provide(const NamespaceConfig& config, FileChanges& changes) {
  if (!config.read_only && !is_writable_)
    throw std::runtime_error("it is open for reading only; to make it writable, remove it, reload, and add it again");
  verify();
  if (is_gone()) return config.size != 0 ? config.size : expected_size_;
  const auto held = static_cast<std::uint64_t>(std::max<off_t>(lseek(file_.get(), 0, SEEK_END), 0));
  if (config.size == 0 && held < config.block_size)
    throw std::runtime_error(path_.native() + " is shorter than a block; give a size");
  if (config.size <= held) return config.size != 0 ? config.size : held;
  if (is_device_ || config.read_only)
    throw std::runtime_error(
        fmt::format("{} has only {}; lower `size`, or leave it out", path_.native(), format_size(held)));
  changes.note(path_, config.size);
  if (ftruncate(file_.get(), static_cast<off_t>(config.size)) != 0 || fsync(file_.get()) != 0)
    throw_errno(fmt::format("cannot extend {} to {}", path_.native(), format_size(config.size)));
  log::info(held == 0 ? fmt::format("{} is a new, empty disk of {}", path_.native(), format_size(config.size))
                      : fmt::format("extended {} from {} to {}", path_.native(), format_size(held),
                                    format_size(config.size)));
  return config.size;
}

std::uint64_t NamespaceFile::birth_time() const {
  struct statx status{};
  if (is_device_ || statx(file_.get(), "", AT_EMPTY_PATH, STATX_BTIME, &status) != 0) return 0;
  return status.stx_btime.tv_sec * 1'000'000'000 + status.stx_btime.tv_nsec;
}

/// It has the file's name, so that a copy beside it does not claim the ID.
std::string NamespaceFile::id_text(std::string_view nqn, std::uint32_t id) const {
  return fmt::format("{} {} {}", id, nqn, path_.filename().native());
}

std::optional<std::uint32_t> NamespaceFile::stored_id(std::string_view nqn) const {
  std::array<char, 512> value{};
  const ssize_t size = fgetxattr(file_.get(), id_attribute, value.data(), value.size());
  const std::string_view text(value.data(), std::max<ssize_t>(size, 0));
  std::uint32_t id = 0;
  std::from_chars(text.begin(), text.end(), id);
  return id - 1 < nvme::Namespace::max_id && text == id_text(nqn, id) ? std::optional(id) : std::nullopt;
}

bool NamespaceFile::store_id(std::string_view nqn, std::uint32_t id) const {
  const std::string value = id_text(nqn, id);
  return stored_id(nqn) == id ||
         (is_writable_ && fsetxattr(file_.get(), id_attribute, value.data(), value.size(), 0) == 0);
}

void NamespaceFile::verify() {
  if (is_device_ || is_gone()) return;
  struct stat held{};
  struct stat named{};
  if (fstat(file_.get(), &held) != 0) return;
  if (stat(path_.c_str(), &named) != 0) {
    if (errno == ENOENT || errno == ENOTDIR || errno == ESTALE) fault_ = "was removed or moved";
  } else if (named.st_dev != held.st_dev || named.st_ino != held.st_ino) {
    fault_ = "was replaced";
  } else if (static_cast<std::uint64_t>(held.st_size) < expected_size_) {
    fault_ = "was shortened";
  }
  if (is_gone()) log::error(error());
}

void NamespaceFile::note_lost_writes() {
  if (!has_lost_writes_.exchange(true)) log::error(error());
}

void NamespaceFile::begin_stall() {
  if (stalled_requests_++ == 0) log::error(error());
}

void NamespaceFile::end_stall() {
  if (--stalled_requests_ == 0) log::info(fmt::format("the disk of {} answers again", path_.native()));
}

std::string NamespaceFile::error() const {
  if (is_gone() || has_lost_writes())
    return fmt::format("{} {}; mend that, and restart", path_.native(),
                       is_gone() ? fault_.load() : "could not be written to its disk");
  if (stalled_requests_ == 0) return "";
  return fmt::format("{} has had a request waiting for over {} s; check its disk", path_.native(),
                     nvme::DiskRequest::stall_seconds);
}

}  // namespace uroce::daemon
