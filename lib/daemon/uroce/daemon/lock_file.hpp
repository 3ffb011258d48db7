#pragma once

#include <filesystem>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>

namespace uroce::daemon {

/// Keeps other daemons off a path, by locking a file beside it. The kernel frees the lock however the daemon ends.
class LockFile : Pinned {
 public:
  static std::filesystem::path path_for(const std::filesystem::path& guarded) { return guarded.native() + ".lock"; }

  /// `what` is like "the event ring". Throws std::runtime_error, with the `remedy` if another daemon has the path.
  LockFile(const std::filesystem::path& guarded, std::string_view what, std::string_view remedy);
  ~LockFile();

 private:
  bool is_at_path() const;

  std::filesystem::path path_;
  FileDescriptor file_;
  bool is_new_ = false;
};

}  // namespace uroce::daemon
