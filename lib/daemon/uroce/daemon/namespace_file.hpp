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

  /// When a regular file was made, where its file system tells; otherwise 0. It sets a file apart from one that took
  /// its name.
  std::uint64_t birth_time() const;
  /// The ID that the file last had in this subsystem, under this name. It is kept in an extended attribute, where the
  /// file has those.
  std::optional<std::uint32_t> stored_id(std::string_view nqn) const;
  bool store_id(std::string_view nqn, std::uint32_t id) const;

  /// Looks whether the file has been removed, replaced or shortened. All its I/O then fails.
  void verify();
  bool is_gone() const { return fault_.load(std::memory_order_relaxed) != nullptr; }
  /// Linux reports a failure to write back only once, so no later flush may be taken for a success.
  void note_lost_writes();
  bool has_lost_writes() const { return has_lost_writes_; }
  /// For each request that `has_stalled`, and when that ends. The file counts as failed in between.
  void begin_stall();
  void end_stall();
  /// Why it has failed, and the way out; or nothing.
  std::string error() const;

  // Only one sync runs at a time, or one might take the report of a failure while another succeeds. It serves all that
  // were waiting when it began.
  /// For `has_synced`, which is true once all that has been written until now has been synced.
  std::uint64_t sync_ticket() const { return (sync_edges_ + 3) & ~std::uint64_t{1}; }
  bool has_synced(std::uint64_t ticket) const { return sync_edges_ >= ticket; }
  bool try_begin_sync() { return sync_edges_.load() % 2 == 0 && sync_edges_.fetch_or(1) % 2 == 0; }
  void end_sync(bool has_run) { has_run ? ++sync_edges_ : --sync_edges_; }

  /// Writes of closed queues that are still under way. Later ones wait for them.
  std::atomic<std::uint32_t> abandoned_changes = 0;

 private:
  std::string id_text(std::string_view nqn, std::uint32_t id) const;

  std::filesystem::path path_;
  bool is_writable_;
  bool is_device_ = false;
  FileDescriptor file_;
  std::uint64_t expected_size_ = 0;
  std::atomic<const char*> fault_ = nullptr;
  std::atomic<bool> has_lost_writes_ = false;
  std::atomic<std::uint32_t> stalled_requests_ = 0;
  /// How often a sync has begun or ended, so it is odd while one runs.
  std::atomic<std::uint64_t> sync_edges_ = 0;
};

}  // namespace uroce::daemon
