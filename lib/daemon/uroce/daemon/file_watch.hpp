#pragma once

#include <map>
#include <memory>
#include <vector>

#include <uroce/base/file_descriptor.hpp>
#include <uroce/daemon/mapped_file.hpp>

namespace uroce::daemon {

/// Finds out, with one system call, whether any of many mapped files has been replaced, moved or shortened. Each lcore
/// has its own: if another thread did the watching, an lcore could acknowledge a WRITE before that thread had run.
class FileWatch {
 public:
  explicit FileWatch(const std::vector<std::shared_ptr<MappedFile>>& files);

  /// False if the kernel refused some of the watches.
  bool is_complete() const { return is_complete_; }
  /// Calls `MappedFile::verify` for the files that something has happened to.
  void poll() const;

 private:
  void watch_path(std::filesystem::path path, const MappedFile& file);

  std::vector<std::shared_ptr<MappedFile>> files_;
  FileDescriptor inotify_;
  std::multimap<int, const MappedFile*> by_watch_;
  bool is_complete_ = true;
};

}  // namespace uroce::daemon
