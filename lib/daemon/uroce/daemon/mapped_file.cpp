#include "mapped_file.hpp"

#include <fcntl.h>
#include <fmt/format.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/vfs.h>
#include <sys/xattr.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <charconv>
#include <csignal>
#include <mutex>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/resolved_path.hpp>
#include <uroce/base/text.hpp>

#include "file_claim.hpp"

namespace uroce::daemon {
namespace {

/// A mapping, as the signal handler sees it.
struct Guard {
  std::atomic<std::uint8_t*> start;
  std::atomic<std::size_t> size;
  /// Null unless it is broken.
  std::atomic<const char*> fault;
};

/// A reload holds the old regions and the new ones at once.
std::array<Guard, 16384> guards;
std::atomic<unsigned> break_count;

void mark_broken(Guard& guard, const char* fault) {
  if (const char* none = nullptr; guard.fault.compare_exchange_strong(none, fault)) ++break_count;
}

void on_bus_error(int signal, siginfo_t* fault, void* /*context*/) {
  const auto address = reinterpret_cast<std::uintptr_t>(fault->si_addr);
  for (Guard& guard : guards) {
    std::uint8_t* const start = guard.start;
    if (start == nullptr || address - reinterpret_cast<std::uintptr_t>(start) >= guard.size) continue;
    constexpr int flags = MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    // Mark it before mapping zeros over it, so that no other thread takes them for the file's data.
    mark_broken(guard, "was shortened, or its disk is full or failing");
    if (mmap(start, guard.size, PROT_READ | PROT_WRITE, flags, -1, 0) == MAP_FAILED) break;
    return;
  }
  std::signal(signal, SIG_DFL);
  std::raise(signal);
}

std::size_t add_guard(std::uint8_t* start, std::size_t size) {
  static std::mutex mutex;
  const std::scoped_lock lock(mutex);
  struct sigaction action{};
  action.sa_sigaction = on_bus_error;
  action.sa_flags = SA_SIGINFO;
  sigaction(SIGBUS, &action, nullptr);

  const std::size_t index =
      std::ranges::find(guards, nullptr, [](Guard& guard) { return guard.start.load(); }) - guards.begin();
  guards.at(index).size = size;
  guards[index].fault = nullptr;
  guards[index].start = start;
  return index;
}

constexpr const char* length_attribute = "user.uroce.length";
/// The attribute holds this in place of a number.
constexpr std::string_view unfinished_text = "unfinished";

/// A file with no attribute is all data.
StoredLength::Value saved_length(const std::filesystem::path& path) {
  std::array<char, 24> text{};
  const ssize_t size = std::max<ssize_t>(getxattr(path.c_str(), length_attribute, text.data(), text.size()), 0);
  if (std::string_view(text.data(), size) == unfinished_text)
    return {.end = StoredLength::everything, .is_unfinished = true};
  std::uint64_t length = StoredLength::everything;
  std::from_chars(text.data(), text.data() + size, length);
  return {.end = length};
}

/// On failure it frees the blocks that it reserved, because they may have filled the disk.
void reserve_blocks(const std::filesystem::path& path, int file, off_t old_size, std::uint64_t size, bool is_new) {
  const int error = posix_fallocate(file, 0, static_cast<off_t>(size));
  if (error != 0) {
    std::ignore = is_new ? unlink(path.c_str()) : ftruncate(file, old_size);
    throw std::system_error(error, std::generic_category(),
                            fmt::format("cannot reserve {} for {}", format_size(size), path.native()));
  }
  // A FLUSH syncs only data, so the file's size and name must be durable already.
  fsync(file);
  if (is_new) fsync(FileDescriptor(open(path.parent_path().c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC)).get());
}

}  // namespace

MappedFile::MappedFile(const std::filesystem::path& path, std::uint64_t size, bool writable) : path_(path) {
  struct stat status{};
  const bool is_new = stat(path.c_str(), &status) != 0;
  const bool changes = writable || size > static_cast<std::uint64_t>(status.st_size);
  const int flags = (changes ? O_RDWR : O_RDONLY) | (is_new && size != 0 ? O_CREAT | O_EXCL : 0);
  // O_EXCL follows no link.
  const std::filesystem::path target = is_new ? resolved_path(path) : path;
  const FileDescriptor file(open(target.c_str(), flags | O_CLOEXEC | O_NONBLOCK, S_IRUSR | S_IWUSR | S_IRGRP));
  if (!file || fstat(file.get(), &status) != 0) throw_errno("cannot open " + path.native());
  if (!S_ISREG(status.st_mode)) throw std::runtime_error(path.native() + " is not a regular file; name one");
  if (writable) claim_file(file.get(), path, FileUse::writable_region);
  if (size == 0) size = status.st_size;
  if (size == 0) throw std::runtime_error(path.native() + " is empty; give a size");
  if (changes) reserve_blocks(target, file.get(), status.st_size, size, is_new);

  void* start = mmap(nullptr, size, PROT_READ | (writable ? PROT_WRITE : 0), MAP_SHARED | MAP_POPULATE, file.get(), 0);
  if (start == MAP_FAILED) throw_errno("cannot map " + path.native());
  bytes_ = {static_cast<std::uint8_t*>(start), size};
  struct statfs filesystem{};
  const bool huge = fstatfs(file.get(), &filesystem) == 0 && filesystem.f_type == HUGETLBFS_MAGIC;
  const std::size_t page = huge ? filesystem.f_bsize : 1;
  mapped_size_ = (size + page - 1) / page * page;
  guard_ = add_guard(bytes_.data(), mapped_size_);
  device_ = status.st_dev;
  inode_ = status.st_ino;
  if (!is_new) stored->set(saved_length(path));
}

MappedFile::~MappedFile() {
  guards[guard_].start = nullptr;
  munmap(bytes_.data(), mapped_size_);
}

bool MappedFile::broken() const { return guards[guard_].fault != nullptr; }

std::string_view MappedFile::fault() const { return broken() ? guards[guard_].fault.load() : ""; }

unsigned MappedFile::breaks() { return break_count.load(std::memory_order_acquire); }

const char* MappedFile::find_fault() const {
  struct stat status{};
  if (stat(path_.c_str(), &status) != 0) {
    // Other errors, such as a lack of memory, say nothing about the file.
    return errno == ENOENT || errno == ENOTDIR || errno == ESTALE ? "was removed or moved" : nullptr;
  }
  if (status.st_dev != device_ || status.st_ino != inode_) return "was replaced";
  return static_cast<std::uint64_t>(status.st_size) < bytes_.size() ? "was shortened" : nullptr;
}

bool MappedFile::is_intact() const { return !broken() && find_fault() == nullptr; }

void MappedFile::verify() const {
  if (const char* fault = find_fault()) mark_broken(guards[guard_], fault);
}

bool MappedFile::save_length() const {
  const std::scoped_lock lock(stored->saving);
  const StoredLength::Value value = stored->get();
  if (value == saved_length(path_) || value == StoredLength::Value{}) return false;
  const std::string text = value.is_unfinished ? std::string(unfinished_text) : std::to_string(value.end.value_or(0));
  return is_intact() && setxattr(path_.c_str(), length_attribute, text.data(), text.size(), 0) == 0;
}

bool MappedFile::sync(Bytes part) const {
  const std::size_t offset = part.data() - bytes_.data();
  const std::size_t lead = offset % sysconf(_SC_PAGESIZE);
  if (msync(&bytes_[offset - lead], part.size() + lead, MS_SYNC) == 0) {
    verify();
    if (save_length()) fsync(FileDescriptor(open(path_.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)).get());
    if (!broken()) return true;
    errno = ESTALE;
  }
  // The file stays broken, because Linux reports a failed write only once.
  mark_broken(guards[guard_], "could not be written to its disk");
  return false;
}

}  // namespace uroce::daemon
