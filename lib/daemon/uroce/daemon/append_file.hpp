#pragma once

#include <filesystem>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>

namespace uroce::daemon {

/// A file that the daemon appends to, and that log rotation may move, remove or empty.
class AppendFile {
 public:
  /// What of some bytes reached the file.
  struct Written {
    std::uint64_t offset = 0;
    std::size_t size = 0;
  };

  /// It only checks the path, which is empty if there is to be no file. Throws std::runtime_error.
  explicit AppendFile(std::filesystem::path path);

  const std::filesystem::path& path() const { return path_; }
  bool is_wanted() const { return !path_.empty(); }
  /// Whether the open file has no name left, so that what is written to it is lost.
  bool is_removed() const;

  /// Opens whatever file has the name now. Throws std::runtime_error, and then keeps the old one.
  void open();
  /// Logs a failure, unless the last write failed too. A removed file takes nothing.
  Written append(Bytes bytes);
  /// Takes back the part of a line or payload that a failed write left.
  void cut_at(std::uint64_t size) const;
  void sync() const;

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
  bool is_failing_ = false;
};

}  // namespace uroce::daemon
