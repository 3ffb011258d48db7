#pragma once

#include <atomic>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/daemon/config.hpp>
#include <uroce/daemon/file_changes.hpp>
#include <uroce/nvme/subsystem.hpp>

namespace uroce::daemon {

/// The file or block device that holds a namespace. It is locked for as long as this lasts. All lcores share it.
class NamespaceFile : Pinned {
 public:
  /// Null for a namespace in memory.
  static std::shared_ptr<NamespaceFile> of(const nvme::Namespace& space) {
    return space.is_in_memory() ? nullptr : std::static_pointer_cast<NamespaceFile>(space.storage);
  }

  /// Makes the file if it is missing and has a size. Throws std::runtime_error.
  NamespaceFile(const NamespaceConfig& config, FileChanges& changes);

  /// Extends the file to the configured size, and never shortens it. Returns how much is to be served. Throws
  /// std::runtime_error.
  std::uint64_t provide(const NamespaceConfig& config, FileChanges& changes);
  /// It has failed from now on if it is ever shorter.
  void expect_size(std::uint64_t size) { expected_size_ = size; }

  const std::filesystem::path& path() const { return path_; }
  int descriptor() const { return file_.get(); }

  /// The ID that the file last had in this subsystem. It is kept in an extended attribute, where the file has those.
  std::optional<std::uint32_t> stored_id(std::string_view nqn) const;
  bool store_id(std::string_view nqn, std::uint32_t id) const;

  /// Looks whether the file has been removed, replaced or shortened. All its I/O then fails.
  void verify();
  bool is_gone() const { return fault_.load(std::memory_order_relaxed) != nullptr; }
  /// Linux reports a failure to write back only once, so no later flush may be taken for a success.
  void note_lost_writes();
  bool has_lost_writes() const { return has_lost_writes_; }
  /// Why it has failed, and the way out; or nothing.
  std::string error() const;

 private:
  std::filesystem::path path_;
  bool is_writable_;
  bool is_device_ = false;
  FileDescriptor file_;
  std::uint64_t expected_size_ = 0;
  std::atomic<const char*> fault_ = nullptr;
  std::atomic<bool> has_lost_writes_ = false;
};

}  // namespace uroce::daemon
