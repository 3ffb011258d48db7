#pragma once

#include <filesystem>

#include <uroce/base/bytes.hpp>
#include <uroce/base/pinned.hpp>
#include <uroce/daemon/stored_length.hpp>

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
  const std::filesystem::path& path() const { return path_; }
  bool broken() const;
  /// Why it is broken, as in "was shortened"; or nothing.
  std::string_view fault() const;
  /// How many mappings of this process have broken so far.
  static unsigned breaks();
  /// Not broken, and its path still names the file, which still holds all that is mapped.
  bool is_intact() const;
  /// Makes it `broken` unless it is intact.
  void verify() const;
  bool is_same_file(const MappedFile& other) const { return device_ == other.device_ && inode_ == other.inode_; }

  /// Blocks until a part of `bytes()` is on the disk, and `stored` too. If it is not: false, with errno set, and it is
  /// broken.
  bool sync(Bytes part) const;
  /// Gives the file `stored`, with no wait for the disk. False if nothing was written.
  bool save_length() const;

  /// It is kept in an extended attribute, where the file has those. Without one, all of an old file counts as data.
  std::shared_ptr<StoredLength> stored = std::make_shared<StoredLength>();

 private:
  /// Why it is not intact, or null.
  const char* find_fault() const;

  std::filesystem::path path_;
  MutableBytes bytes_;
  /// On hugetlbfs, whole hugepages.
  std::size_t mapped_size_ = 0;
  std::size_t guard_ = 0;
  dev_t device_ = 0;
  ino_t inode_ = 0;
};

}  // namespace uroce::daemon
