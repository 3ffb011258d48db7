#pragma once

#include <filesystem>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/base/pinned.hpp>

namespace uroce::job {

/// A new folder for one `uroce run`. Making one also removes those that earlier runs left behind.
class JobFolder : Pinned {
 public:
  JobFolder();
  ~JobFolder();

  const std::filesystem::path& path() const { return path_; }
  /// The folder stays for as long as any process has this open.
  int lock() const { return lock_.get(); }

 private:
  std::filesystem::path path_;
  FileDescriptor lock_;
};

}  // namespace uroce::job
