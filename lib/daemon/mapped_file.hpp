#pragma once

#include <filesystem>

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>

namespace uroce::daemon {

/// The start of a file, shared with whoever else maps it.
///
/// Touching a page that the file has lost, to truncation or a failing disk, would raise SIGBUS. Instead the mapping
/// turns into private memory, and is `broken` from then on.
class MappedFile : Pinned {
 public:
  /// A file that is missing or short is made or extended, and a writable one gets all its blocks now. None is ever
  /// shortened. With `size` 0 it maps the whole of an existing file. Throws std::runtime_error.
  MappedFile(const std::filesystem::path& path, std::uint64_t size, bool writable);
  ~MappedFile();

  MutableBytes bytes() const { return bytes_; }
  bool broken() const;
  /// How many mappings of this process have broken so far.
  static unsigned breaks();
  /// Whether `path` still names the file that is mapped.
  bool is_at(const std::filesystem::path& path) const;

  /// Blocks until a part of `bytes()` is on the disk. False, with errno set, if it is not.
  bool sync(Bytes part) const;

 private:
  MutableBytes bytes_;
  /// On hugetlbfs, whole hugepages.
  std::size_t mapped_size_ = 0;
  std::size_t guard_ = 0;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace uroce::daemon
