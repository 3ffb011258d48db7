#pragma once

#include <filesystem>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>

namespace uroce::daemon {

/// One daemon's right to a path. It is a lock on a file beside it, which the kernel frees however the daemon ends.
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
