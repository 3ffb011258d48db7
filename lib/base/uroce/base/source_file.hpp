#pragma once

#include <filesystem>
#include <optional>
#include <vector>

#include <uroce/base/bytes.hpp>
#include <uroce/base/file_descriptor.hpp>

namespace uroce {

/// A regular file or a pipe, or with "-" standard input. The constructor throws std::invalid_argument.
class SourceFile {
 public:
  explicit SourceFile(std::filesystem::path path);

  /// Known only for a regular file.
  std::optional<std::uint64_t> size() const { return size_; }
  /// Waits a millisecond at most, so that a pipe which stalls does not stall an lcore. Returns how much it has read, or
  /// nothing at the end.
  std::optional<std::size_t> read_some(MutableBytes into);
  /// Nothing if there is more than `most`. Throws std::runtime_error at a stop signal.
  std::optional<std::vector<std::uint8_t>> read_all(std::uint64_t most);

 private:
  std::filesystem::path path_;
  FileDescriptor file_;
  std::optional<std::uint64_t> size_;
  /// A terminal tells that only once.
  bool has_ended_ = false;
};

}  // namespace uroce
